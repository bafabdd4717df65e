"""The female share of a crowd, corrected for how often the model errs each way."""

import numpy as np

_GRID = np.linspace(0, 1, 1001)
_DRAWS = 200


def female_share(
    female: int, faces: int, rates: dict[str, list[int]] | None
) -> tuple[float, float, float]:
    """An estimate and a 95% interval for the share among these faces, `female` of them so called.

    `rates` has, for each true gender, the right answers and the total on held-out faces. The
    interval allows for chance errors in this crowd and for the rates being estimates. With no
    rates there is nothing to correct by, and no bound on the error.
    """
    called = female / faces
    if not rates or not all(total for _, total in rates.values()):
        return called, 0.0, 1.0
    random = np.random.default_rng(0)
    counts = rates["female"], rates["male"]
    fcr, mcr = (
        random.beta(right + 0.5, total - right + 0.5, (_DRAWS, 1)) for right, total in counts
    )
    expected = _GRID * fcr + (1 - _GRID) * (1 - mcr)
    variance = (_GRID * fcr * (1 - fcr) + (1 - _GRID) * mcr * (1 - mcr)) / faces + 1 / (
        12 * faces**2
    )
    likelihood = (np.exp(-0.5 * (called - expected) ** 2 / variance) / np.sqrt(variance)).mean(
        axis=0
    )
    below = (likelihood + 1e-300).cumsum()
    low, high = _GRID[np.searchsorted(below, np.array([0.025, 0.975]) * below[-1])]
    right_female, right_male = (right / total for right, total in counts)
    skill = right_female + right_male - 1
    share = float(np.clip((called - (1 - right_male)) / skill, 0, 1)) if skill > 0.1 else called
    return share, min(float(low), share), max(float(high), share)
