"""A track's gender and age: the model's answers, averaged with the clearest looks weighed most."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from softbio.runtime.model import Probabilities

_FIRST_LOOKS = 3  # every sighting is judged until there are this many
_LOOK_AGAIN_SECONDS = 1.0
_CLEARER = 1.3  # a sighting this many times clearer than the best so far is judged at once
# A slow model is asked at most this often: at the first usable view, and at one far clearer.
_OPINIONS, _USABLE_VIEW, _FAR_CLEARER = 2, 0.15, 2
_CLEAR_VIEW = 0.4  # a frontal face of 50 px
_ENOUGH_PIXELS = 96  # the models gain nothing from a taller face


@dataclass
class Estimates:
    probabilities: Probabilities = field(default_factory=dict)
    looks: int = 0
    weight: float = 0
    best_view: float = 0
    looked_at: float = -math.inf
    # What a cascade's slow model said, each time with the `view_quality` of its look.
    opinions: list[tuple[float, Probabilities]] = field(default_factory=list)

    @classmethod
    def of_look(
        cls, probabilities: Probabilities, view: float, crop: np.ndarray, time: float
    ) -> Estimates:
        """The model's answers for one aligned `crop`, whose `view_quality` is `view`."""
        return cls(probabilities, 1, view**2 * _sharpness(crop), view, time)

    def wants(self, view: float, time: float) -> bool:
        """Whether a sighting with this `view_quality` is worth the model's time."""
        return (
            self.looks < _FIRST_LOOKS
            or view > _CLEARER * self.best_view
            or time - self.looked_at >= _LOOK_AGAIN_SECONDS
        )

    def wants_opinion(self, view: float) -> bool:
        """Whether a sighting with this `view_quality` is worth a slow model's time."""
        needed = max((_FAR_CLEARER * earlier for earlier, _ in self.opinions), default=_USABLE_VIEW)
        return len(self.opinions) < _OPINIONS and view >= needed

    @property
    def answers(self) -> Probabilities:
        """The slow model's for the clearest look that it had, or else the mean of all looks."""
        if not self.opinions:
            return self.probabilities
        return max(self.opinions, key=lambda opinion: opinion[0])[1]

    @property
    def is_clear(self) -> bool:
        return self.best_view >= _CLEAR_VIEW

    def merge(self, other: Estimates) -> None:
        self.looks += other.looks
        self.opinions += other.opinions
        self.weight += other.weight
        self.best_view = max(self.best_view, other.best_view)
        self.looked_at = max(self.looked_at, other.looked_at)
        for task, new in other.probabilities.items():
            mean = self.probabilities.get(task, new)
            self.probabilities[task] = mean + (new - mean) * (other.weight / self.weight)


def view_quality(height: float, landmarks: np.ndarray, score: float) -> float:
    """How well a face shows, from 0 to 1: large, frontal and surely a face."""
    # The eyes are 0.35 face heights apart from the front, and draw together as the head turns.
    frontal = min(max(math.dist(landmarks[0], landmarks[1]) / height / 0.35, 0.2), 1)
    return min(height / _ENOUGH_PIXELS, 1) * frontal * score**2


def _sharpness(crop: np.ndarray) -> float:
    """Fine detail against contrast, which blur lowers and dim light does not."""
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
    detail, contrast = (
        cv2.meanStdDev(p)[1].item() for p in (cv2.Laplacian(grey, cv2.CV_16S), grey)
    )
    return (detail + 1) / (contrast + 1)
