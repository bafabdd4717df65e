"""The one table that every layout is read into."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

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

_AGE_BAND = [band_name(AGE_BANDS[i]) for i in band_index(np.arange(131), AGE_BANDS)]


@dataclass(frozen=True, slots=True)
class Sample:
    path: str  # absolute
    gender: str | None = None
    age: AgeRange | None = None
    subject: str | None = None
    split: str | None = None  # "train", "val" or "test", where the data set says
    columns: Mapping[str, str] = field(default_factory=dict)  # every other non-empty column

    def label(self, task: str) -> str | None:
        """The value of any column, as text."""
        if task == "age":
            return self.age and band_name(self.age)
        if task in ("gender", "subject", "split"):
            return getattr(self, task)
        return self.columns.get(task)

    def stratum(self, column: str) -> str | None:
        """Like `label`, but with ages in bands."""
        if column == "age":
            return self.age and _AGE_BAND[sum(self.age) // 2]
        return self.label(column)


@dataclass(frozen=True)
class Dataset:
    layout: str
    samples: list[Sample]
    missing: list[Sample] = field(default_factory=list)  # named by a label file, not on disk
    notes: Counter[str] = field(default_factory=Counter)  # what was mapped or left out, and why
    partial: bool = False  # a public set, where a copy that lacks images is no fault


def column_names(samples: Iterable[Sample]) -> list[str]:
    return sorted({name for sample in samples for name in sample.columns})


def labelled_tasks(samples: Sequence[Sample]) -> list[str]:
    """The tasks to learn when none is named: gender and age, or else the class folders."""
    found = [name for name in ("gender", "age") if any(s.label(name) for s in samples)]
    return found or [name for name in column_names(samples) if name == "class"]


def make_task(name: str, samples: Sequence[Sample]) -> Task:
    if name in ("gender", "age"):
        return GENDER if name == "gender" else AGE
    task = class_task(name, {label for sample in samples if (label := sample.label(name))})
    if not task.classes:
        known = ", ".join(["gender", "age", *column_names(samples)])
        raise SoftbioError(f"no image has a '{name}' label; the columns are: {known}")
    return task
