"""95% intervals and paired tests that treat all images of one subject as one draw."""

import numpy as np

_DRAWS = 2000
_Z = 1.96
_BIN_WIDTH = 0.02  # of the sums' root mean square, so that no scale is too small to tell apart


def _totals(values: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Subjects in bins of equal count and nearly equal sum: each bin's mean sum, count and size.

    Drawing from these is as good as drawing subjects, and takes no longer for a large set.
    """
    _, owner = np.unique(subjects, return_inverse=True)
    sums, counts = np.bincount(owner, values), np.bincount(owner)
    width = _BIN_WIDTH * np.sqrt(np.mean(sums**2)) or 1
    keys = np.rint(sums / width) + 1j * counts
    distinct, bins, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.bincount(bins, sums) / sizes, distinct.imag, sizes


def mean_interval(values: np.ndarray, subjects: np.ndarray) -> list[float]:
    """A bootstrap interval for the mean of `values`. For booleans, at least as wide as Wilson's."""
    sums, counts, times = _totals(values, subjects)
    drawn = np.random.default_rng(0).multinomial(times.sum(), times / times.sum(), _DRAWS)
    low, high = np.quantile(drawn @ sums / (drawn @ counts), [0.025, 0.975])
    if values.dtype == bool:  # resampling 20 right answers out of 20 shows no doubt at all
        n, rate = len(values), values.mean()
        middle = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
        half = _Z * np.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
        low, high = min(low, middle - half), max(high, middle + half)
    return [float(max(low, 0) if values.min() >= 0 else low), float(high)]


def paired_p_value(differences: np.ndarray, subjects: np.ndarray) -> float:
    """How often swapping two models' results, subject by subject, gives as large a difference."""
    sums, _, times = _totals(differences, subjects)
    kept = np.random.default_rng(0).binomial(times, 0.5, (_DRAWS, len(times)))
    as_large = np.abs((2 * kept - times) @ sums) >= abs(times @ sums) * (1 - 1e-9)
    return float((as_large.sum() + 1) / (_DRAWS + 1))
