"""Learning-rate schedules: from the share of a stage that is done to the share of the rate."""

import math
from collections.abc import Callable

Schedule = Callable[[float], float]
WARM_UP = 0.05  # of the stage: Adam's first estimates are poor, and would spoil pretrained weights


def constant(progress: float) -> float:
    return 1


def cosine(progress: float) -> float:
    return min(progress / WARM_UP, 0.5 + 0.5 * math.cos(math.pi * progress))


def fixmatch_cosine(progress: float) -> float:
    """The FixMatch paper's, which ends at a fifth of the rate."""
    return math.cos(7 * math.pi * progress / 16)


SCHEDULES: dict[str, Schedule] = {
    "constant": constant,
    "cosine": cosine,
    "fixmatch": fixmatch_cosine,
}
