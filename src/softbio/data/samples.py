"""The one table that every layout is read into."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.core.tasks import (
    AGE,
    AGE_BANDS,
    GENDER,
    AgeRange,
    Task,
    band_index,
    band_name,
    class_task,
)
from softbio.data.labels import parse_age

_AGE_BAND = [band_name(AGE_BANDS[i]) for i in band_index(np.arange(131), AGE_BANDS)]


@dataclass(frozen=True, slots=True)
class Sample:
    """One image and all that is known of it."""

    path: str  # absolute
    gender: str | None = None
    age: AgeRange | None = None
    subject: str | None = None
    split: str | None = None  # "train", "val" or "test", where the data set says
    columns: Mapping[str, str] = field(default_factory=dict)  # every other non-empty column
    # How the image came to be labelled: "random" is a fair sample, "chosen" for its doubt is not.
    picked: str | None = None

    def label(self, task: str) -> str | None:
        """The value of any column, as text."""
        if task == "age":
            return self.age and band_name(self.age)
        if task in ("gender", "subject", "split"):
            return getattr(self, task)
        return self.columns.get(task)

    def with_label(self, task: str, label: str | None) -> Sample:
        """A copy whose `label(task)` gives `label`."""
        if task == "gender":
            return replace(self, gender=label)
        if task == "age":
            return replace(self, age=parse_age(label or ""))
        others = {column: value for column, value in self.columns.items() if column != task}
        return replace(self, columns=others | ({task: label} if label else {}))

    def stratum(self, column: str) -> str | None:
        """Like `label`, but with ages in bands."""
        if column == "age":
            return self.age and _AGE_BAND[sum(self.age) // 2]
        return self.label(column)


@dataclass(frozen=True)
class Dataset:
    """What was read: a sample for each image on disk."""

    layout: str
    samples: list[Sample]
    missing: list[Sample] = field(default_factory=list)  # named by a label file, not on disk
    notes: Counter[str] = field(default_factory=Counter)  # what was mapped or left out, and why
    partial: bool = False  # a public set, where a copy that lacks images is no fault
    # Path -> the columns on which its rows disagreed, and which it therefore has no label in.
    disputed: dict[str, list[str]] = field(default_factory=dict)


def merge(repeats: Sequence[Sample]) -> tuple[Sample, list[str]]:
    """One sample from several rows for the same file, and the columns on which they disagree.

    Those columns are left empty. Of two splits the held-out one stands, so that nothing leaks.
    """
    values = defaultdict(set)
    for sample in repeats:
        for column, value in {**sample.columns, "gender": sample.gender}.items():
            if value:
                values[column].add(value)
    agreed = {column: min(seen) for column, seen in values.items() if len(seen) == 1}
    disputed = sorted(values.keys() - agreed.keys())
    age = None
    if ages := [sample.age for sample in repeats if sample.age]:
        low, high = max(low for low, _ in ages), min(high for _, high in ages)
        if low <= high:  # 34 and 30-39 agree
            age = (low, high)
        else:
            disputed.append("age")
    splits, picks = {s.split for s in repeats}, {s.picked for s in repeats}
    merged = Sample(
        repeats[0].path,
        agreed.pop("gender", None),
        age,
        subject=next((sample.subject for sample in repeats if sample.subject), None),
        split=next((split for split in ("test", "val", "train") if split in splits), None),
        columns=agreed,
        picked=next((pick for pick in ("chosen", "random") if pick in picks), None),
    )
    return merged, disputed


def column_names(samples: Iterable[Sample]) -> list[str]:
    return sorted({name for sample in samples for name in sample.columns})


def make_task(name: str, samples: Sequence[Sample]) -> Task:
    if name in ("gender", "age"):
        return GENDER if name == "gender" else AGE
    task = class_task(name, {label for sample in samples if (label := sample.label(name))})
    if not task.classes:
        known = ", ".join(["gender", "age", *column_names(samples)])
        raise SoftbioError(f"no image has a '{name}' label; the columns are: {known}")
    return task
