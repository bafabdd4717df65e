"""What an experiment is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from softbio.data.samples import Dataset

Options = Mapping[str, Any]


@dataclass(frozen=True)
class Fold:
    """One repeat of a protocol: the data with its split, and the options that it implies."""

    dataset: Dataset
    options: Options = field(default_factory=dict)
    stand_in: str | None = None  # says which data set takes the place of the paper's


@dataclass(frozen=True)
class Cell:
    row: str
    column: str
    options: Options  # for `train`; "epochs" may stand for "steps", and "label_share" for "labels"
    cpu: Options | None  # what the CPU budget changes; None leaves the cell out of it
    published: Mapping[str, float] = field(default_factory=dict)  # by the layout of the data


@dataclass(frozen=True)
class Experiment:
    title: str
    data: str
    protocol: Callable[[Dataset, int], Fold]
    cells: tuple[Cell, ...]
    repeats: int = 1
    cpu_repeats: int = 1
    cost: bool = False  # also report each model's size and latency
    curves: bool = False  # the plot is the first cell's training curves
