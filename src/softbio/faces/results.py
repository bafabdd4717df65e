"""What a prediction returns."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from softbio.core.tasks import AGE, GENDER, YEARS, age_interval
from softbio.runtime.model import ModelInfo, Probabilities

Box = tuple[int, int, int, int]  # x, y, width, height


@dataclass(frozen=True)
class Face:
    """One face. What the model was not trained for is None."""

    box: Box
    gender: str | None = None  # "female", "male" or "unsure"
    p_female: float | None = None
    age: float | None = None
    age_low: int | None = None  # with age_high, an 80% interval
    age_high: int | None = None
    classes: dict[str, tuple[str, float]] = field(default_factory=dict)  # task -> class, its p
    track: int | None = None
    probabilities: Probabilities = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True)
class Result:
    """The faces of one picture, or of one video frame."""

    source: str
    faces: list[Face]
    error: str | None = None
    time: float | None = None  # seconds into the video

    @property
    def status(self) -> Literal["ok", "no_face", "unreadable"]:
        return "unreadable" if self.error else "ok" if self.faces else "no_face"


def pixel_boxes(corners: np.ndarray) -> list[Box]:
    rounded = np.rint(corners).astype(int).tolist()
    return [(left, top, right - left, bottom - top) for left, top, right, bottom in rounded]


def describe(
    info: ModelInfo,
    probabilities: Probabilities,
    boxes: list[Box],
    tracks: list[int] | None = None,
) -> list[Face]:
    """Read a model's probabilities as answers."""
    columns: dict[str, list] = {"box": boxes}
    if tracks is not None:
        columns["track"] = tracks
    if GENDER in info.tasks:
        columns["p_female"] = probabilities["gender"][:, 0].tolist()
        columns["gender"] = [
            "unsure" if max(p, 1 - p) < info.unsure_below else "female" if p >= 0.5 else "male"
            for p in columns["p_female"]
        ]
    if AGE in info.tasks:
        columns["age"] = (probabilities["age"] * YEARS).sum(axis=1).tolist()
        low, high = age_interval(probabilities["age"])
        columns["age_low"], columns["age_high"] = low.tolist(), high.tolist()
    others = [task for task in info.tasks if task not in (GENDER, AGE)]
    faces = []
    for row, values in enumerate(zip(*columns.values(), strict=True)):
        own = {name: p[row] for name, p in probabilities.items()}
        classes = {
            t.name: (t.classes[own[t.name].argmax()], own[t.name].max().item()) for t in others
        }
        answers = dict(zip(columns, values, strict=True))
        faces.append(Face(**answers, classes=classes, probabilities=own))
    return faces
