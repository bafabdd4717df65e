"""Follow faces through a video by the motion of their boxes alone, and average their estimates.

Nothing about a face's appearance is used or kept, so a person who leaves and returns is new.
"""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from softbio.faces.detector import Detections
from softbio.faces.predictor import Predictor
from softbio.faces.results import Face, describe, pixel_boxes
from softbio.media.video import Frame
from softbio.runtime.model import Probabilities

DETECT_SECONDS = 0.19  # between searches; boxes coast in between
LOST_SECONDS = 1.5  # a track ends this long after its face was last found
KEEP_THRESHOLD = 0.4  # a weaker detection than would start a track can continue one
CONFIRMING_HITS = 2
ENOUGH_LOOKS = 3
SURE = 0.9
LOOK_AGAIN_SECONDS = 2.0  # once a track is sure
_REACH = 1.0  # the furthest that a face may be from where it was expected, in face heights


@dataclass
class Track:
    box: np.ndarray  # left, top, right, bottom, when last found
    seen: float
    first_seen: float
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(4))
    hits: int = 0
    number: int = 0  # given once it is confirmed
    tallest: float = 0
    looks: int = 0
    looked: float = 0
    weight: float = 0
    probabilities: Probabilities = field(default_factory=dict)

    def box_at(self, time: float) -> np.ndarray:
        return self.box + self.velocity * min(time - self.seen, 0.5)

    def follow(self, box: np.ndarray, time: float) -> None:
        if time > self.seen:
            shift = np.tile((box - self.box).reshape(2, 2).mean(axis=0), 2) / (time - self.seen)
            self.velocity = shift if self.hits == 1 else (self.velocity + shift) / 2
        self.box, self.seen, self.hits = box, time, self.hits + 1
        self.tallest = max(self.tallest, box[3] - box[1])

    def wants_look(self) -> bool:
        sure = all(p.max() >= SURE for task, p in self.probabilities.items() if task != "age")
        return (
            self.looks < ENOUGH_LOOKS or not sure or self.seen - self.looked >= LOOK_AGAIN_SECONDS
        )

    def add_look(self, probabilities: Probabilities, weight: float) -> None:
        self.weight, self.looks, self.looked = self.weight + weight, self.looks + 1, self.seen
        for task, new in probabilities.items():
            mean = self.probabilities.get(task, new)
            self.probabilities[task] = mean + (new - mean) * (weight / self.weight)


class Tracker:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self.tracks: list[Track] = []
        self._numbers = itertools.count(1)
        self._searched = -np.inf
        self._size = (0, 0)
        self._shown: list[tuple[Track, Face]] = []

    def update(self, frame: Frame) -> list[Track]:
        """Take in the next frame. Returns the confirmed tracks that have now ended."""
        if frame.time - self._searched < DETECT_SECONDS:
            return []
        # Where frames are further apart than a track may be lost for, a face is not lost unseen.
        patience = max(LOST_SECONDS, min(frame.time - self._searched, 2 * LOST_SECONDS))
        ended = [track for track in self.tracks if frame.time - track.seen > patience]
        self.tracks = [track for track in self.tracks if frame.time - track.seen <= patience]
        self._searched, self._size = frame.time, frame.image.shape[1::-1]
        found = self._predictor.detector(frame.image, KEEP_THRESHOLD)
        pairs = self._match(found, frame.time)
        if looks := [(track, row) for track, row in pairs if track.wants_look()]:
            crop = self._predictor.model.info.crop
            answers = self._predictor.classify(
                [crop.align(frame.image, found.landmarks[r]) for _, r in looks]
            )
            for index, (track, row) in enumerate(looks):
                clarity = found.scores[row] ** 4 * min(track.box[3] - track.box[1], crop.height)
                track.add_look({task: p[index] for task, p in answers.items()}, clarity)
        shown = [track for track, _ in pairs if track.number]
        self._shown = list(zip(shown, self._describe(shown), strict=True))
        return [track for track in ended if track.number]

    def faces(self, time: float) -> list[Face]:
        """The faces found at the last search, moved on to where they should be at `time`."""
        boxes = np.array([track.box_at(time) for track, _ in self._shown]).reshape(-1, 4)
        placed = pixel_boxes(np.clip(boxes, 0, self._size * 2))
        return [replace(face, box=box) for (_, face), box in zip(self._shown, placed, strict=True)]

    def _describe(self, tracks: list[Track]) -> list[Face]:
        if not tracks:
            return []
        means = {
            task: np.stack([t.probabilities[task] for t in tracks])
            for task in tracks[0].probabilities
        }
        boxes = pixel_boxes(np.array([track.box for track in tracks]))
        return describe(
            self._predictor.model.info, means, boxes, [track.number for track in tracks]
        )

    def _match(self, found: Detections, time: float) -> list[tuple[Track, int]]:
        """Pair detections with tracks, nearest first, and start tracks for the sure ones left."""
        expected = np.array([track.box_at(time) for track in self.tracks]).reshape(-1, 1, 4)
        heights = expected[..., 3] - expected[..., 1], found.boxes[:, 3] - found.boxes[:, 1]
        away = np.linalg.norm(
            (expected - found.boxes).reshape(len(expected), len(found), 2, 2).mean(axis=2), axis=2
        )
        costs = away / np.maximum(*heights) + np.abs(np.log(heights[0] / heights[1]))
        # A face that has been out of sight, or whose speed is not yet known, may have gone further.
        reach = np.array(
            [_REACH + (t.hits == 1) + 2 * max(0, time - t.seen - 0.25) for t in self.tracks]
        )
        owners: dict[int, Track] = {}
        taken = set()
        for index, row in sorted(
            zip(*np.nonzero(costs < reach[:, None]), strict=True), key=costs.__getitem__
        ):
            if index not in taken and row not in owners:
                taken.add(index)
                owners[row] = self.tracks[index]
        self.tracks = [t for index, t in enumerate(self.tracks) if t.number or index in taken]
        for row in np.flatnonzero(found.scores >= self._predictor.detector.threshold).tolist():
            if row not in owners:
                owners[row] = Track(found.boxes[row], time, time)
                self.tracks.append(owners[row])
        for row, track in owners.items():
            track.follow(found.boxes[row], time)
            sure = found.scores[row] >= self._predictor.detector.threshold
            if not track.number and sure and (track.hits >= CONFIRMING_HITS or time == 0):
                track.number = next(self._numbers)
        return [(track, row) for row, track in sorted(owners.items())]
