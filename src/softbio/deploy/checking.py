"""Real faces to try a model on, and how an export's answers compare with the original's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.core.tasks import AGE, YEARS, Task
from softbio.core.threads import cores, ordered_map
from softbio.data.crops import FaceCropper
from softbio.data.samples import Sample
from softbio.evaluation.metrics import mark
from softbio.evaluation.predictions import Predictions
from softbio.faces.detector import Detector
from softbio.faces.framing import Framer, compact
from softbio.media.images import load_image
from softbio.runtime.model import ModelInfo, Runnable, run_in_batches

MOST_FACES = 3000  # enough to see a loss of half a point
MOST_LOSS = 0.005
MOST_DISAGREEMENT = 0.02
FEWEST_LABELS = 200  # with fewer, one image is more than the loss allowed
CLOSE_YEARS = 3  # two ages further apart than this disagree
CHANCE = 0.05  # an excess that luck gives this often is not held against an export


@dataclass(frozen=True)
class CheckSet:
    samples: list[Sample]
    faces: np.ndarray  # uint8 [samples, height, width, 3]

    @classmethod
    def cut(cls, samples: Sequence[Sample], info: ModelInfo, crops: bool) -> CheckSet:
        """The first `MOST_FACES` samples, less those that are unreadable or show no face."""
        if not crops and info.crop.landmarks is None:
            raise SoftbioError("this model cannot be used on photos; give it crops, with --crops")
        cropper = FaceCropper(info.crop, None if crops else Detector())
        framer = Framer(info.crop) if crops and info.recuts else None

        def face_of(sample: Sample) -> tuple[Sample, np.ndarray | None]:
            try:
                if framer:
                    image = load_image(sample.path)
                    face, whole = info.crop.fit(image), compact(image)
                    if careless := framer.careless([face], [whole]):
                        face = info.crop.align(whole, careless[0])
                    return sample, face
                return sample, cropper(sample.path)
            except SoftbioError:
                return sample, None

        pairs = ordered_map(face_of, samples[:MOST_FACES], cores())
        usable = [(sample, face) for sample, face in pairs if face is not None]
        if not usable:
            raise SoftbioError("no readable face was found to try the model on; give --data")
        return cls([sample for sample, _ in usable], np.stack([face for _, face in usable]))

    def predictions(self, model: Runnable) -> Predictions:
        answers = run_in_batches(model, list(self.faces))
        by_task = {task: answers[task.name] for task in model.info.tasks}
        unknown = np.full(len(self.faces), np.nan)
        return Predictions(
            "", by_task, by_task[AGE] @ YEARS if AGE in by_task else unknown, unknown
        )

    def correct(self, task: Task, predictions: Predictions) -> np.ndarray:
        """Whether each labelled face has the right answer; for age, the right group."""
        correct = np.zeros(len(self.samples), bool)
        if marked := mark(task, self.samples, predictions):
            correct[marked.indices] = marked.guess == marked.truth
        return correct[[sample.label(task.name) is not None for sample in self.samples]]


@dataclass(frozen=True)
class Check:
    """How an export differs from its original on one task.

    Attributes:
        faces: How many faces both were run on.
        changed: How many of their answers differ.
        labels: How many of the faces have a label that the model did not train on.
        lost: Labelled faces that only the original answers rightly.
        gained: Labelled faces that only the export answers rightly.
    """

    faces: int
    changed: int
    labels: int = 0
    lost: int = 0
    gained: int = 0

    @property
    def disagreement(self) -> float:
        """The share of answers that differ."""
        return self.changed / self.faces

    @property
    def loss(self) -> float | None:
        """The fall in accuracy, as a share; None if there are too few labels to tell."""
        return (self.lost - self.gained) / self.labels if self.labels >= FEWEST_LABELS else None

    @property
    def broken_limit(self) -> str | None:
        """The limit that the export is over, if any. Labels decide where they can."""
        if self.loss is not None:
            if self.loss <= MOST_LOSS:
                return None
            if _chance_of_at_least(self.lost, self.lost + self.gained, 0.5) < CHANCE:
                return f"{100 * MOST_LOSS} points"
        if _chance_of_at_least(self.changed, self.faces, MOST_DISAGREEMENT) < CHANCE:
            return f"{MOST_DISAGREEMENT:.0%} of answers"
        return None

    @property
    def passed(self) -> bool:
        """Whether the export is within the limits."""
        return self.broken_limit is None

    def __str__(self) -> str:
        text = f"{self.disagreement:.1%} of {self.faces:,} answers differ"
        if self.loss is None:
            return text
        points = 100 * (self.gained - self.lost) / self.labels
        return f"{text}, and accuracy on {self.labels:,} labels changes by {points:+.2f} points"


def _chance_of_at_least(count: int, trials: int, rate: float) -> float:
    """The binomial distribution's upper tail."""
    logs = (
        math.log(math.comb(trials, k)) + k * math.log(rate) + (trials - k) * math.log1p(-rate)
        for k in range(count)
    )
    return 1 - sum(map(math.exp, logs))


def compare(check_set: CheckSet, original: Runnable, exported: Runnable) -> dict[str, Check]:
    before, after = check_set.predictions(original), check_set.predictions(exported)
    checks = {}
    for task in original.info.tasks:
        old, new = before.probabilities[task], after.probabilities[task]
        if task == AGE:
            same = np.abs(before.ages - after.ages) <= CLOSE_YEARS
        else:
            same = old.argmax(axis=1) == new.argmax(axis=1)
        same &= np.isfinite(new).all(axis=1)
        was_right, is_right = check_set.correct(task, before), check_set.correct(task, after)
        checks[task.name] = Check(
            faces=len(same),
            changed=int((~same).sum()),
            labels=len(was_right),
            lost=int((was_right & ~is_right).sum()),
            gained=int((is_right & ~was_right).sum()),
        )
    return checks
