"""Real faces to try a model on, and how an export's answers compare with the original's."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.core.tasks import AGE, YEARS, Task
from softbio.data.faces import Cutter
from softbio.data.fingerprints import fingerprint_all
from softbio.data.samples import Sample
from softbio.evaluation.answers import Answers
from softbio.evaluation.metrics import mark
from softbio.faces.detector import Detector
from softbio.runtime.model import ModelInfo
from softbio.runtime.timing import Runnable

MOST_FACES = 3000
MOST_LOSS = 0.005
MOST_DISAGREEMENT = 0.02
FEWEST_LABELS = 200  # with fewer, one image is more than the loss allowed
CLOSE_YEARS = 3  # two ages further apart than this disagree


@dataclass(frozen=True)
class Trial:
    samples: list[Sample]
    faces: np.ndarray

    @classmethod
    def cut(
        cls, samples: Sequence[Sample], info: ModelInfo, crops: bool, most: int = MOST_FACES
    ) -> "Trial":
        if not crops and info.crop.landmarks is None:
            raise SoftbioError(
                "this model cannot be aligned to photos; give it crops, with --crops"
            )
        drawn = random.Random(0).sample(list(samples), min(most, len(samples)))
        readable, _ = fingerprint_all([sample.path for sample in drawn])
        cutter = Cutter(info.crop, None if crops else Detector())
        cut = [
            (s, face) for s in drawn if s.path in readable and (face := cutter(s.path)) is not None
        ]
        if not cut:
            raise SoftbioError("no readable face was found to try the model on; give --data")
        return cls([sample for sample, _ in cut], np.stack([face for _, face in cut]))

    def answers(self, model: Runnable) -> Answers:
        parts = [model(self.faces[start : start + 8]) for start in range(0, len(self.faces), 8)]
        given = {
            task: np.concatenate([part[task.name] for part in parts]) for task in model.info.tasks
        }
        blank = np.full(len(self.faces), np.nan)
        return Answers("", given, given[AGE] @ YEARS if AGE in given else blank, blank)

    def accuracy(self, task: Task, answers: Answers) -> tuple[float, int]:
        """The share of labels matched, by group for age, and how many there are."""
        marked = mark(task, self.samples, answers)
        return (
            (float((marked.guess == marked.truth).mean()), len(marked.rows)) if marked else (0, 0)
        )


@dataclass(frozen=True)
class Check:
    faces: int
    disagreement: float
    loss: float | None  # of accuracy, if there are enough labels

    @property
    def passed(self) -> bool:
        if self.loss is None:
            return round(self.disagreement, 9) <= MOST_DISAGREEMENT
        return round(self.loss, 9) <= MOST_LOSS

    def __str__(self) -> str:
        loss = (
            ""
            if self.loss is None
            else f", and accuracy changes by {-100 * self.loss + 0:+.2f} points"
        )
        return f"{self.disagreement:.1%} of {self.faces:,} answers differ{loss}"


def compare(trial: Trial, original: Runnable, exported: Runnable) -> dict[str, Check]:
    before, after = trial.answers(original), trial.answers(exported)
    checks = {}
    for task in original.info.tasks:
        if task == AGE:
            same = np.abs(before.ages - after.ages) <= CLOSE_YEARS
        else:
            same = before.probabilities[task].argmax(axis=1) == after.probabilities[task].argmax(
                axis=1
            )
        same &= np.isfinite(after.probabilities[task]).all(axis=1)
        (was, labels), (now, answered) = trial.accuracy(task, before), trial.accuracy(task, after)
        loss = was - now * answered / labels if labels >= FEWEST_LABELS else None
        checks[task.name] = Check(len(same), float(1 - same.mean()), loss)
    return checks
