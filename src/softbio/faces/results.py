"""What a prediction returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict, cast

import numpy as np

from softbio.core.tasks import AGE, GENDER, YEARS
from softbio.faces.intervals import age_interval
from softbio.runtime.model import ModelInfo, Probabilities

Box = tuple[int, int, int, int]  # x, y, width, height


class FaceDict(TypedDict):
    """A face as plain values. A model's class task adds the keys `NAME` and `p_NAME`."""

    x: int
    y: int
    width: int
    height: int
    gender: str | None
    p_female: float | None
    age: float | None
    age_low: int | None
    age_high: int | None
    score: float | None
    track: NotRequired[int]


_FACE_KEYS = [key for key in FaceDict.__annotations__ if key != "track"]
_TAKEN_KEYS = {"source", "status", "face", "time", *FaceDict.__annotations__}


def class_column(task: str) -> str:
    """The key for a class task's answer: the task's name, unless that already has a meaning."""
    return f"{task}_class" if task in _TAKEN_KEYS else task


@dataclass(frozen=True)
class Face:
    """One face. What the model was not trained for is None.

    Attributes:
        box: `(x, y, width, height)`, in pixels of the upright picture.
        gender: `"female"`, `"male"`, or `"unsure"` when neither is likely enough.
        p_female: The probability that the face looks female.
        age: The apparent age in years: the mean of the model's distribution.
        age_low: The lower end of the 80% interval for the age.
        age_high: Its upper end.
        classes: For each class task that the model learned, the class and its probability.
        track: In video, a number that stays the same while the face is followed.
        probabilities: For each task, an array with the probability of every class or year.
        score: How sure the detector is that this is a face, from 0 to 1. It is None for a crop,
            and for a box that you supplied.
    """

    box: Box
    gender: str | None = None
    p_female: float | None = None
    age: float | None = None
    age_low: int | None = None
    age_high: int | None = None
    classes: dict[str, tuple[str, float]] = field(default_factory=dict)
    track: int | None = None
    probabilities: Probabilities = field(default_factory=dict, repr=False, compare=False)
    score: float | None = None

    def to_dict(self) -> FaceDict:
        """The face as rounded, plain values, ready for JSON or pandas.

        Returns:
            `x`, `y`, `width`, `height`, `gender`, `p_female`, `age`, `age_low`, `age_high` and
            `score`; `NAME` and `p_NAME` for each class task; and `track` if it has one.
        """
        x, y, width, height = self.box
        values: dict[str, Any] = {
            "x": x,
            "y": y,
            "width": width,
            "height": height,
            "gender": self.gender,
            "p_female": _round(self.p_female, 4),
            "age": _round(self.age, 1),
            "age_low": self.age_low,
            "age_high": self.age_high,
            "score": _round(self.score, 3),
        }
        for task, (name, probability) in self.classes.items():
            values[class_column(task)] = name
            values[f"p_{class_column(task)}"] = round(probability, 4)
        if self.track is not None:
            values["track"] = self.track
        return cast(FaceDict, values)


@dataclass(frozen=True)
class Result:
    """The faces of one picture, or of one video frame.

    Attributes:
        source: The file or stream. For a picture that has no name, its position in the input.
        faces: Its faces.
        error: Why it could not be read, if it could not.
        time: In video, the seconds from the start.
    """

    source: str
    faces: list[Face]
    error: str | None = None
    time: float | None = None

    @property
    def status(self) -> Literal["ok", "no_face", "unreadable"]:
        """`"ok"`, `"no_face"` or `"unreadable"`."""
        return "unreadable" if self.error else "ok" if self.faces else "no_face"

    def rows(self) -> list[dict[str, Any]]:
        """The rows that `softbio predict` writes for this result, ready for JSON or pandas.

        Returns:
            For each face, `source`, `status`, `face` (its number from 0) and the keys of
            `Face.to_dict`, with `time` in video. With no face, one row whose answers are None.
        """
        origin = {"source": self.source, "status": self.status}
        time = {} if self.time is None else {"time": round(self.time, 3)}
        if not self.faces:
            return [{**origin, "face": None, **dict.fromkeys(_FACE_KEYS), **time}]
        return [
            {**origin, "face": number, **face.to_dict(), **time}
            for number, face in enumerate(self.faces)
        ]


def _round(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)


def pixel_boxes(corners: np.ndarray) -> list[Box]:
    """Boxes of left, top, right and bottom, [n, 4], as whole x, y, width and height."""
    rounded = np.rint(corners).astype(int).tolist()
    return [(left, top, right - left, bottom - top) for left, top, right, bottom in rounded]


def describe(
    info: ModelInfo,
    probabilities: Probabilities,
    boxes: Sequence[Box],
    tracks: Sequence[int] | None = None,
    scores: Sequence[float | None] | None = None,
) -> list[Face]:
    """Read a model's probabilities as answers, one face for each box."""
    columns: dict[str, Sequence[Any]] = {"box": boxes}
    if tracks is not None:
        columns["track"] = tracks
    if scores is not None:
        columns["score"] = scores
    if GENDER in info.tasks:
        columns["p_female"] = probabilities["gender"][:, 0].tolist()
        columns["gender"] = [
            "unsure" if max(p, 1 - p) < info.unsure_below else "female" if p >= 0.5 else "male"
            for p in columns["p_female"]
        ]
    if AGE in info.tasks:
        columns["age"] = (probabilities["age"] * YEARS).sum(axis=1).tolist()
        low, high = age_interval(probabilities, info.age_prior)
        columns["age_low"], columns["age_high"] = low.tolist(), high.tolist()
    class_tasks = [task for task in info.tasks if task not in (GENDER, AGE)]
    faces = []
    for index, values in enumerate(zip(*columns.values(), strict=True)):
        by_task = {name: p[index] for name, p in probabilities.items()}
        classes = {
            task.name: (task.classes[by_task[task.name].argmax()], by_task[task.name].max().item())
            for task in class_tasks
        }
        answers = dict(zip(columns, values, strict=True))
        faces.append(Face(**answers, classes=classes, probabilities=by_task))
    return faces
