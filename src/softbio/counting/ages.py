"""A crowd's age bands, corrected for the model's known errors.

A model spreads each face over neighbouring bands, and leans toward the ages that it saw most
in training. Its confusion matrix records how, so that the blur can be undone for a crowd.
"""

import functools
from collections.abc import Sequence

import numpy as np

from softbio.core.tasks import AGE_BANDS, band_probabilities

# How strongly the correction is held to no change. Inverting the matrix outright amplifies noise,
# and the ways in which a crowd's faces differ from those that the matrix was measured on.
_RIDGE = 0.1
# Each band starts with this many faces judged perfectly, so one with few labels is barely changed.
_PSEUDO_FACES = 1
_BANDS = np.arange(len(AGE_BANDS))
_NEARNESS = np.exp(-((_BANDS[:, None] - _BANDS) ** 2) / 2)
# [band, band]: any model confuses a band with its neighbours, about this much.
_BLUR = _NEARNESS / _NEARNESS.sum(axis=1, keepdims=True)
_OVERLAP = _BLUR @ _BLUR.T


def age_confusion(predicted: np.ndarray, labels: np.ndarray) -> list[list[float]]:
    """Measure `ModelInfo.age_confusion` on faces that the model did not learn from.

    Args:
        predicted: The calibrated model's distributions over years, [faces, 101].
        labels: The true ages, as distributions over years too (see `years_within`). A face with
            no age label is a row of zeros.

    Returns:
        For each true band, the probabilities given to each band, summed over its faces.
    """
    truth, answers = (
        band_probabilities(np.asarray(p, float), AGE_BANDS) for p in (labels, predicted)
    )
    return (truth.T @ answers).round(3).tolist()


def corrected_bands(years: np.ndarray, confusion: Sequence[Sequence[float]] | None) -> np.ndarray:
    """What one face adds to each band. Parts may be negative: only a crowd's sum has meaning."""
    bands = band_probabilities(years, AGE_BANDS)
    if confusion is None:
        return bands
    return _correction(tuple(map(tuple, confusion))) @ bands


def band_counts(sums: np.ndarray, genders: np.ndarray) -> np.ndarray:
    """People by gender and band, from summed `corrected_bands` and each gender's count.

    Undoing a blur overshoots, below zero in empty bands. This finds the counts, none negative,
    that look most like `sums` once both are blurred again.
    """
    bands = sums.sum(axis=0)
    target = _OVERLAP @ bands
    while (bands < 0).any():
        kept = bands > 0
        bands = np.zeros(len(bands))
        bands[kept] = np.linalg.solve(_OVERLAP[kept][:, kept], target[kept])
    bands *= genders.sum() / bands.sum()
    counts = (sums @ _BLUR).clip(min=1e-6)
    for _ in range(4):  # raking: scale to each margin in turn
        counts *= (genders / counts.sum(axis=1))[:, None]
        counts *= bands / counts.sum(axis=0)
        counts += 1e-9
    return counts


@functools.lru_cache(maxsize=8)
def _correction(confusion: tuple[tuple[float, ...], ...]) -> np.ndarray:
    """The matrix from answered bands to true ones, by ridge regression. It keeps the total.

    It expects neighbouring bands to need like corrections, so that noise does not become a zigzag.
    """
    identity = np.eye(len(AGE_BANDS))
    rates = np.array(confusion) + _PSEUDO_FACES * identity
    rates /= rates.sum(axis=1, keepdims=True)
    spread = rates.T @ _NEARNESS @ rates + _RIDGE * identity
    matrix = identity + _NEARNESS @ rates @ np.linalg.solve(spread, identity - rates.T)
    return matrix + identity * (1 - matrix.sum(axis=0))
