"""What `evaluate` returns. These are plain dicts, ready for JSON; docs/evaluating.md has each key."""

from typing import NotRequired, TypedDict

Interval = list[float]  # the low and high end of a 95% interval


class GroupScore(TypedDict, total=False):
    """One group's headline score: `mae` for age, and otherwise `accuracy`."""

    group: str
    n: int
    accuracy: float
    accuracy_interval: Interval
    mae: float
    mae_interval: Interval


class Confusion(TypedDict):
    classes: list[str]
    counts: list[list[int]]  # [label][answer]


class Comparison(TypedDict):
    """A model's headline score minus the first model's, on the images that both answered."""

    n: int
    difference: float
    difference_interval: Interval
    p_value: float


class TaskScores(TypedDict, total=False):
    """One model's scores on one task."""

    n: int
    missed: int
    baseline: float
    confusion: Confusion
    by: dict[str, list[GroupScore]]
    against_first: Comparison | None
    # Gender and class columns.
    accuracy: float
    accuracy_interval: Interval
    balanced_accuracy: float
    accuracy_with_missed: float
    calibration_error: float
    sure_share: float
    sure_accuracy: float | None
    # Gender.
    mcr: float | None
    mcr_interval: Interval
    fcr: float | None
    fcr_interval: Interval
    # Age.
    mae: float
    mae_interval: Interval
    exact: float
    exact_interval: Interval
    exact_baseline: float
    one_off: float
    one_off_interval: Interval
    interval_coverage: float


class ModelScores(TypedDict):
    """One model's scores. Each name in `tasks` is a key too, which holds its `TaskScores`."""

    model: str
    tasks: list[str]
    gender: NotRequired[TaskScores]
    age: NotRequired[TaskScores]
    seen_in_training: NotRequired[int]  # only for a model whose run folder was found


class Evaluation(ModelScores):
    """The first model's scores, what they were measured on, and any further models'."""

    split: str
    images: int
    missing: list[str]
    unreadable: dict[str, str]  # path -> why
    others: NotRequired[list[ModelScores]]


def task_scores(scores: ModelScores, task: str) -> TaskScores:
    """`scores[task]`, for type checkers, which cannot know the names of a user's columns."""
    return scores[task]  # type: ignore[literal-required]
