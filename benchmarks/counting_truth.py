"""MOT16-09's ground truth, which has bodies, as a judge of tracks of faces."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from softbio.counting.totals import MIN_FACE

RATE, WIDTH, HEIGHT = 30, 1920, 1080
# Those who show a face of 24 px or more for a second. Model-labelled, by InsightFace's det_2.5g.
PEOPLE = {1, 2, 5, 6, 7, 8, 11, 12, 13, 14, 19, 20, 21, 22, 23, 29}
_PERSON_CLASSES = (1, 2, 7, 8, 12)
Sighting = tuple[int, int, np.ndarray]  # frame from 0, track, and left, top, right, bottom


class Truth:
    def __init__(self, sequence: Path) -> None:
        table = np.loadtxt(sequence / "gt/gt.txt", delimiter=",")
        self._bodies = table[np.isin(table[:, 7], _PERSON_CLASSES), :6]

    def owner(self, frame: int, box: np.ndarray) -> int | None:
        """The person whose head a face is on."""
        person, left, top, width, height = self._bodies[self._bodies[:, 0] == frame + 1, 1:].T
        (x, y), size = (box[:2] + box[2:]) / 2, box[3] - box[1]
        fits = (left <= x) & (x <= left + width) & (top <= y) & (y <= top + 0.22 * height)
        fits &= (0.05 * height <= size) & (size <= 0.25 * height)
        distances = np.hypot(left + width / 2 - x, top + 0.08 * height - y)
        return int(person[fits][distances[fits].argmin()]) if fits.any() else None

    def score(self, sightings: Iterable[Sighting]) -> str:
        """Errors are people with no track, further tracks on a person, and tracks on anyone else."""
        owners: dict[int, Counter] = defaultdict(Counter)
        large = set()
        for frame, track, box in sightings:
            owners[track][self.owner(frame, box)] += 1
            if box[3] - box[1] >= MIN_FACE:
                large.add(track)
        people = len(PEOPLE & {owners[track].most_common(1)[0][0] for track in large})
        errors = len(PEOPLE) - people + len(large) - people
        return f"{len(large)} tracks, {people} people among them, {errors} errors"

    def crossings(self, x: float, faces: list[np.ndarray]) -> tuple[int, int]:
        """Bodies that cross an upright line rightward and leftward, and show a face there.

        `faces` has each frame's boxes. A face must show within half a second of the crossing.
        """
        showing = defaultdict(list)
        for frame, boxes in enumerate(faces):
            for box in boxes[boxes[:, 3] - boxes[:, 1] >= MIN_FACE]:
                showing[self.owner(frame, box)].append(frame)
        rightward = leftward = 0
        for person in PEOPLE:
            frames, _, left, _, width, _ = self._bodies[self._bodies[:, 1] == person].T
            right = left + width / 2 > x * WIDTH
            if right[0] != right[-1]:
                when = frames[np.flatnonzero(right != right[-1])[-1]]
                if any(abs(frame - when) <= RATE / 2 for frame in showing[person]):
                    rightward, leftward = rightward + int(right[-1]), leftward + int(right[0])
        return rightward, leftward
