"""The keys of `metrics.json`."""

from typing import TYPE_CHECKING, NotRequired, TypedDict

if TYPE_CHECKING:  # `evaluation` imports this package
    from softbio.evaluation.results import Evaluation


class TeacherError(TypedDict):
    """Leave-one-out errors on one task: years for age, else one minus balanced accuracy."""

    labels: int  # how many they were measured on
    teacher: float
    labels_only: float  # of a linear probe on the untrained student's features


class TeacherEvidence(TypedDict):
    """What `distill`'s teachers did."""

    asked: int  # images that the slow teacher saw
    strays: NotRequired[int]  # unlabelled images left out as junk
    errors: NotRequired[dict[str, TeacherError]]  # by task
    detailed: NotRequired[bool]  # the fast teacher ran at its larger size
    faces: NotRequired[bool]  # the fast teacher was the bundled model, and saw whole faces
    shares: NotRequired[dict[str, list[float]]]  # by class task: each class's share of the pool
    gender_rates: NotRequired[dict[str, list[int]]]  # as in `ModelInfo`, but by leave-one-out


class Metrics(TypedDict):
    """What a finished run found."""

    images: dict[str, int]  # by role
    unreadable: int
    teacher: NotRequired[TeacherEvidence]
    split: NotRequired[str]  # the one that was scored: "test" or "val"
    scores: NotRequired[Evaluation]
    warnings: list[str]
