"""The 80% interval for a face's age."""

from collections.abc import Sequence

import numpy as np

from softbio.runtime.model import Probabilities

_TAIL = 0.1
_RAREST = 1 / 20  # of the commonest age; a rarer one counts as this common


def age_interval(
    answers: Probabilities, prior: Sequence[Sequence[float]] | None
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest whole year for each face.

    A model leans toward the ages that were common in its training, so the central 80% of its
    distribution too often misses a person of a rare age. Given those ages (`ModelInfo.age_prior`),
    the interval also takes in the central 80% that the model would give if all were equally common.
    """
    low, high = _central(answers["age"])
    if prior is None:
        return low, high
    usual = answers["gender"] @ np.array(prior)
    evened = answers["age"] / np.maximum(usual, _RAREST * usual.max(axis=1, keepdims=True))
    even_low, even_high = _central(evened / evened.sum(axis=1, keepdims=True))
    return np.minimum(low, even_low), np.maximum(high, even_high)


def _central(years: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    below = years.cumsum(axis=1)
    return (below < _TAIL).sum(axis=1), (below < 1 - _TAIL).sum(axis=1)
