"""The scores of one model on one task."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, cast

import numpy as np

from softbio.core.tasks import (
    ADIENCE_GROUPS,
    AGE,
    AGE_BANDS,
    GENDER,
    YEARS,
    AgeRange,
    Task,
    band_index,
    band_name,
    band_probabilities,
    years_within,
)
from softbio.data.labels import plain_spelling
from softbio.data.samples import Sample
from softbio.evaluation.intervals import mean_interval
from softbio.evaluation.predictions import Predictions
from softbio.evaluation.results import TaskScores

_SIZES = ((0, 23), (24, 31), (32, 47), (48, 63), (64, 95), (96, 159), (160, 10**6))


@dataclass(frozen=True)
class Marked:
    """The samples that have both a label and an answer for a task, side by side."""

    task: Task
    indices: np.ndarray  # into the samples
    subjects: np.ndarray
    missed: int  # labelled, but given no answer
    classes: list[str]  # for age, its groups
    truth: np.ndarray  # index into `classes`
    probabilities: np.ndarray  # [indices, classes]
    true_ages: np.ndarray | None = None
    errors: np.ndarray | None = None  # years

    @property
    def guess(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @property
    def values(self) -> np.ndarray:
        """What the task's headline score is the mean of: right answers, or years of error."""
        return self.guess == self.truth if self.errors is None else self.errors


def mark(task: Task, samples: Sequence[Sample], predictions: Predictions) -> Marked | None:
    """Put labels beside answers. None if no sample has both."""
    labelled = np.array([sample.label(task.name) is not None for sample in samples])
    indices = np.flatnonzero(labelled & ~np.isnan(predictions.probabilities[task][:, 0]))
    if not len(indices):
        return None
    chosen, given = (
        [samples[index] for index in indices.tolist()],
        predictions.probabilities[task][indices],
    )
    subjects = np.unique([s.subject or s.path for s in chosen], return_inverse=True)[1]
    shared = (task, indices, subjects, int(labelled.sum()) - len(indices))
    if task != AGE:
        known = {plain_spelling(name): name for name in task.classes}
        written = (str(sample.label(task.name)) for sample in chosen)
        labels = [known.get(plain_spelling(label), label) for label in written]
        classes = [*task.classes, *sorted(set(labels) - set(task.classes))]  # some it never saw
        given = np.pad(given, ((0, 0), (0, len(classes) - len(task.classes))))
        return Marked(*shared, classes, np.array([classes.index(label) for label in labels]), given)
    ranges = [sample.age for sample in chosen if sample.age]
    middles = {r: r[0] if r[0] == r[1] else float(years_within(r) @ YEARS) for r in set(ranges)}
    ages = np.array([middles[age] for age in ranges])
    adience = any(sample.columns.keys() == {"fold", "age_group"} for sample in chosen)
    bands = ADIENCE_GROUPS if adience else _bands(ranges)
    names, errors = list(map(band_name, bands)), np.abs(predictions.ages[indices] - ages)
    return Marked(
        *shared, names, band_index(ages, bands), band_probabilities(given, bands), ages, errors
    )


def _bands(ranges: list[AgeRange]) -> tuple[AgeRange, ...]:
    """The labels' own groups if they are ranges that do not overlap; otherwise decades."""
    groups = tuple(sorted(set(ranges)))
    apart = all(below[1] < above[0] for below, above in pairwise(groups))
    grouped = all(low < high for low, high in groups) and len(groups) > 1
    return groups if grouped and apart and not set(groups) <= set(AGE_BANDS) else AGE_BANDS


def score(
    marked: Marked, samples: Sequence[Sample], predictions: Predictions, by: Sequence[str]
) -> TaskScores:
    """Every score of one task, overall and for each group in the columns `by`."""
    count = len(marked.classes)
    confusion = np.bincount(marked.truth * count + marked.guess, minlength=count**2).reshape(
        count, -1
    )
    scores: dict[str, Any] = {"n": len(marked.indices), "missed": marked.missed}
    if marked.task == AGE:
        scores |= _age_scores(marked, samples, predictions)
    else:
        scores |= _class_scores(marked, confusion, predictions)
    scores["confusion"] = {"classes": marked.classes, "counts": confusion.tolist()}
    columns = {
        c: [samples[index].stratum(c) for index in marked.indices] for c in (*by, "gender", "age")
    }
    columns["face_size"] = [_size_name(size) for size in predictions.sizes[marked.indices]]
    scores["by"] = {
        name: groups for name, values in columns.items() if (groups := _groups(marked, values))
    }
    return cast(TaskScores, scores)


def _with_interval(name: str, values: np.ndarray, subjects: np.ndarray) -> dict[str, Any]:
    return {name: float(values.mean()), f"{name}_interval": mean_interval(values, subjects)}


def _class_scores(
    marked: Marked, confusion: np.ndarray, predictions: Predictions
) -> dict[str, Any]:
    right, totals = marked.values, confusion.sum(axis=1)
    present = totals > 0
    scores = _with_interval("accuracy", right, marked.subjects)
    if marked.task == GENDER:
        for name, index in (("mcr", 1), ("fcr", 0)):
            members = marked.truth == index
            scores |= (
                _with_interval(name, right[members], marked.subjects[members])
                if members.any()
                else {name: None}
            )
    scores["balanced_accuracy"] = float((confusion.diagonal()[present] / totals[present]).mean())
    scores["baseline"] = float(totals.max() / totals.sum())
    scores["accuracy_with_missed"] = float(right.sum() / (len(right) + marked.missed))
    if predictions.graded:
        confidence = marked.probabilities.max(axis=1)
        sure = confidence >= predictions.unsure_below
        scores["calibration_error"] = sum(
            n * abs(said - seen) for said, seen, n in reliability(marked)
        ) / len(right)
        scores["sure_share"] = float(sure.mean())
        scores["sure_accuracy"] = float(right[sure].mean()) if sure.any() else None
    return scores


def _age_scores(
    marked: Marked, samples: Sequence[Sample], predictions: Predictions
) -> dict[str, Any]:
    assert marked.true_ages is not None
    ages, steps = marked.true_ages, np.abs(marked.guess - marked.truth)
    scores = _with_interval("mae", marked.values, marked.subjects)
    scores |= _with_interval("exact", steps == 0, marked.subjects)
    scores |= _with_interval("one_off", steps <= 1, marked.subjects)
    scores["baseline"] = float(np.abs(ages - np.median(ages)).mean())
    scores["exact_baseline"] = float(np.bincount(marked.truth).max() / len(ages))
    exact = np.array([len(set(samples[index].age or ())) == 1 for index in marked.indices])
    if predictions.age_intervals is not None and exact.any():
        low, high = predictions.age_intervals[marked.indices].T
        scores["interval_coverage"] = float(((low <= ages) & (ages <= high))[exact].mean())
    return scores


def reliability(marked: Marked) -> list[tuple[float, float, int]]:
    """For each tenth of confidence that has answers: mean confidence, accuracy, and how many."""
    confidence = marked.probabilities.max(axis=1)
    tenths = np.minimum(confidence * 10, 9).astype(int)
    bins = [tenths == tenth for tenth in np.unique(tenths)]
    return [
        (float(confidence[b].mean()), float(marked.values[b].mean()), int(b.sum())) for b in bins
    ]


def _size_name(size: float) -> str | None:
    names = (
        f"{low}+" if high >= 10**6 else f"{low}-{high}"
        for low, high in _SIZES
        if low <= size < high + 1
    )
    return next(names, None)


def _groups(marked: Marked, values: list[str | None]) -> list[dict[str, Any]]:
    """The headline score of each group, the worst first."""
    names, owner = np.unique([value or "" for value in values], return_inverse=True)
    headline, every = "mae" if marked.task == AGE else "accuracy", marked.values
    members = np.split(np.argsort(owner, kind="stable"), np.bincount(owner).cumsum()[:-1])
    groups = [
        {
            "group": str(name),
            "n": len(indices),
            **_with_interval(headline, every[indices], marked.subjects[indices]),
        }
        for name, indices in zip(names, members, strict=True)
        if name
    ]
    return sorted(groups, key=lambda group: group[headline], reverse=marked.task == AGE)
