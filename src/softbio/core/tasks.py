"""What a model can predict: gender, age, or a class column that the user names."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from softbio.core.errors import SoftbioError

MAX_CLASSES = 20
MAX_AGE = 100
YEARS = np.arange(MAX_AGE + 1)
AgeRange = tuple[int, int]  # both ends included; an exact age has equal ends
AGE_BANDS: tuple[AgeRange, ...] = (
    (0, 2), (3, 9), (10, 19), (20, 29), (30, 39), (40, 49), (50, 59), (60, 69), (70, MAX_AGE),
)  # fmt: skip
ADIENCE_GROUPS: tuple[AgeRange, ...] = (
    (0, 2), (4, 6), (8, 13), (15, 20), (25, 32), (38, 43), (48, 53), (60, MAX_AGE),
)  # fmt: skip


@dataclass(frozen=True)
class Task:
    name: str
    classes: tuple[str, ...]


GENDER = Task("gender", ("female", "male"))
AGE = Task("age", tuple(map(str, YEARS)))

_ORIGIN_COLUMN = re.compile(r"(^|[^a-z])(races?|racial|ethni[a-z]*|caste)([^a-z]|$)")
_ORIGIN_CLASS = re.compile(r"asian|caucasian|african|latino|hispanic|indian|middle.eastern")
_IDENTITY_COLUMN = re.compile(r"(subject|identity|person|face|user)([ _-]?(id|name))?|id|name")
_RESERVED = {
    "path", "role", "digest", "split", "model", "tasks", "images", "missing", "unreadable",
    "others", "seen_in_training",
}  # fmt: skip


def class_task(name: str, classes: set[str]) -> Task:
    """The task for a column that the user names, unless it is one that softbio never learns."""
    if _ORIGIN_COLUMN.search(name.lower()) or any(_ORIGIN_CLASS.search(c.lower()) for c in classes):
        raise SoftbioError(
            f"softbio does not predict ethnicity; to report error by group, "
            f"use: softbio evaluate --by {name}"
        )
    if _IDENTITY_COLUMN.fullmatch(name.lower()):
        raise SoftbioError(f"softbio does not identify people, so '{name}' cannot be a task")
    if name in _RESERVED:
        raise SoftbioError(f"'{name}' means something else in softbio's output; rename that column")
    if len(classes) > MAX_CLASSES:
        raise SoftbioError(
            f"'{name}' has {len(classes)} classes and the limit is {MAX_CLASSES}: "
            "a task is a trait that many people share, not a way to tell them apart"
        )
    return Task(name, tuple(sorted(classes)))


def band_name(band: AgeRange) -> str:
    low, high = band
    return f"{low}+" if high >= MAX_AGE > low else f"{low}-{high}" if low < high else str(low)


def band_index(ages: np.ndarray, bands: tuple[AgeRange, ...]) -> np.ndarray:
    """The band of each age. An age in a gap between two bands goes to the nearer one."""
    edges = [(below[1] + above[0]) / 2 for below, above in pairwise(bands)]
    return np.searchsorted(edges, ages)


def band_probabilities(years: np.ndarray, bands: tuple[AgeRange, ...]) -> np.ndarray:
    """Sum distributions over years, [n, 101], into bands, [n, len(bands)]."""
    return years @ np.eye(len(bands), dtype=years.dtype)[band_index(YEARS, bands)]


def years_within(ages: AgeRange) -> np.ndarray:
    """The distribution over years that a label stands for. Few people in "70+" are near 100."""
    low, high = (min(age, MAX_AGE) for age in ages)
    weights = ((low <= YEARS) & (high >= YEARS)) * np.exp(-np.maximum(YEARS - 70, 0) / 10)
    return weights / weights.sum()


def age_interval(years: np.ndarray, mass: float = 0.8) -> tuple[np.ndarray, np.ndarray]:
    """The whole years that bound the central `mass` of each distribution, [n, 101]."""
    below = years.cumsum(axis=-1)
    tail = (1 - mass) / 2
    return (below < tail).sum(axis=-1), (below < 1 - tail).sum(axis=-1)
