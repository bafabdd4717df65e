"""What a model can predict: gender, age, or a class column that the user names."""

import re
from collections.abc import Iterable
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
    """One output of a model. Age's classes are the years from 0 to MAX_AGE."""

    name: str
    classes: tuple[str, ...]


GENDER = Task("gender", ("female", "male"))
AGE = Task("age", tuple(map(str, YEARS)))

# Trait -> the words that give it away in a column's name only, and in its name or its classes.
_SENSITIVE = {
    "ethnicity": (
        r"races?|racial|ethni\w*|castes?|ancestry",
        r"\w*asians?|\w*africans?\w*|\w*latin[oax]s?|\w*hispanics?|indians?|middle ?eastern"
        r"|arabs?|indigenous|native american|pacific islander",
    ),
    "religion": (
        r"religio\w*|faith|creed",
        r"muslims?|islam(ic)?|christian(s|ity)?|catholics?|protestants?|jews?|jewish|judaism"
        r"|hindu(s|ism)?|buddhis[tm]s?|sikh(s|ism)?|atheists?",
    ),
    "sexual orientation": (
        r"sexual ?(orientation|preference)|sexuality",
        r"gays?|lesbians?|(homo|hetero|bi|pan|a)sexuals?|hetero|queer|lgbt\w*",
    ),
}
# Black and white are colours, and not groups of people, beside any of these.
_COLOURED = (
    r"hair|beard|masks?|hats?|caps?|helmets?|glasses|frames?|shirts?|clothes|clothing|uniforms?"
    r"|background|red|green|blue|gr[ae]y|blonde?|orange|pink|purple"
)
_IDENTITY_COLUMN = re.compile(r"(subject|identity|person|face|user)([ _-]?(id|name))?|id|name")
_RESERVED = {
    "path", "role", "digest", "split", "model", "tasks", "images", "missing", "unreadable",
    "others", "seen_in_training", "picked",
}  # fmt: skip


def _words(text: str) -> str:
    """`EastAsian` and `east_asian` both become "east asian"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[^\W\d_]+", spaced.lower()))


def _sensitive_trait(name: str, classes: Iterable[str]) -> str | None:
    column = _words(name)
    everything = " , ".join([column, *map(_words, classes)])

    def mentions(text: str, pattern: str) -> bool:
        return bool(re.search(rf"\b({pattern})\b", text))

    for trait, (in_name, anywhere) in _SENSITIVE.items():
        if mentions(column, in_name) or mentions(everything, anywhere):
            return trait
    black_and_white = mentions(everything, "blacks?") and mentions(everything, "whites?")
    if black_and_white and not mentions(everything, _COLOURED):
        return "ethnicity"
    return "ethnicity" if column.removeprefix("is ") in ("black", "white") else None


def check_trait(name: str, classes: Iterable[str]) -> None:
    """Raise SoftbioError if a column's name or classes show a trait that softbio never learns."""
    if trait := _sensitive_trait(name, classes):
        raise SoftbioError(
            f"softbio does not predict {trait}; to report error by group, "
            f"use: softbio evaluate --by {name}"
        )
    if _IDENTITY_COLUMN.fullmatch(name.lower()):
        raise SoftbioError(f"softbio does not identify people, so '{name}' cannot be a task")
    if name in _RESERVED:
        raise SoftbioError(f"'{name}' means something else in softbio's output; rename that column")


def class_task(name: str, classes: set[str]) -> Task:
    """The task for a column that the user names, unless it is one that softbio never learns."""
    check_trait(name, classes)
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
