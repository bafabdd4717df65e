"""Find faces and five landmarks with the bundled detector, or any file with YuNet's outputs."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from softbio.core.files import PathLike
from softbio.faces.candidates import (
    BOTTOM,
    BOX,
    LANDMARKS,
    LEFT,
    RIGHT,
    SCORE,
    TOP,
    TURNS,
    XS,
    YS,
    DetectorNetwork,
)
from softbio.faces.fusion import fuse
from softbio.media.geometry import Crop, areas, intersections, resize
from softbio.media.picture import FIRST_SIDE, Picture
from softbio.runtime.names import BUNDLED_FOLDER

THRESHOLD = 0.7  # gives fewer false faces than InsightFace on WIDER's training photos
FRAME_THRESHOLD = 0.75  # in video a face has many chances to pass, and so has a false one

# The network finds faces from about 10 to 230 px tall, so a picture is searched at several sizes.
SEARCH_SIDE = 512  # the finest search has this long side, or one of these scales if that is more:
_PHOTO_SCALE = 1 / 2
_FRAME_SCALE = 1 / 3  # a face has many frames in which to be found
MAX_SEARCH_SIDE = 2560
LEVEL_STEP = 4  # each further search is this many times smaller, to find larger faces
LAST_LEVEL_SIDE = 160  # one search finds any face in a picture with a short side up to this
MIN_SEARCH_SIDE = 96

# A doubtful face is looked at again, closely, and gets the mean of the two scores.
_CANDIDATE = 0.7  # of the threshold: the least score that earns a second look
_CERTAIN = 0.85  # a face with this score needs none
_LOOK = Crop(96, 96, ((0.5, 0.25), (0.5, 0.75)))  # where the top and bottom of its box go
# In video, two kinds of face get one. The first is faint: the search shrank it to under the first
# height, though it has at least the second in the frame.
_FAINT_HEIGHT, _LOOK_HEIGHT = 12, 18
# The other shares this much of its box with a better face, and may be only that person's hair.
_COVERED = 0.15

# A large photo is first searched half as finely, in a quarter of the time. A hint of a face under
# this height there means that others may be too small to see, and earns the finest search.
_HINT_HEIGHT, _HINT_SCORE = 18, 0.45

# The network also scores faces on their side or head. Such a suspect is looked at the right way up
# if it scores this much, and at least this share of the best upright face's score.
_SUSPECT, _SUSPECT_SHARE = 0.05, 0.6
_SUSPECTS = 12  # at most
_SURELY_UPRIGHT = 0.92  # a turned face seldom scores this much as an upright one
_QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


@dataclass(frozen=True)
class Detections:
    boxes: np.ndarray  # [n, 4]: left, top, right, bottom
    landmarks: np.ndarray  # [n, 5, 2]
    scores: np.ndarray  # [n]

    def __len__(self) -> int:
        return len(self.scores)

    def main_face(self, height: int, width: int) -> int:
        """The face that a picture's label most likely describes: large, sure and central."""
        centres = (self.boxes[:, :2] + self.boxes[:, 2:]) / 2 / (width, height)
        off_centre = np.linalg.norm(centres - 0.5, axis=1)
        return int(np.argmax(np.sqrt(areas(self.boxes)) * self.scores * (1 - off_centre)))


class Detector:
    """Safe to call from many threads."""

    def __init__(self, path: PathLike | None = None, threshold: float | None = None) -> None:
        self.path = Path(path) if path else BUNDLED_FOLDER / "detector.onnx"
        self.threshold = threshold or THRESHOLD
        self.frame_threshold = threshold or FRAME_THRESHOLD
        self._network = DetectorNetwork(self.path)

    def __call__(self, image: np.ndarray | Picture, threshold: float | None = None) -> Detections:
        """The faces in a photo, left to right.

        A photo whose faces lie on their side or head is turned and searched again. Places are
        always those in `image` as it was given.
        """
        picture = image if isinstance(image, Picture) else Picture(image)
        threshold = threshold or self.threshold
        least = min(_SUSPECT, _CANDIDATE * threshold)
        candidates = self._candidates(picture, least, 0, _PHOTO_SCALE, any_way=True)
        upright = candidates[:, TURNS] == 0
        faces = self._checked(picture, candidates[upright], threshold, 0)
        if turns := self._turns(picture, candidates[~upright], faces, threshold):
            candidates = self._candidates(picture, _CANDIDATE * threshold, turns, _PHOTO_SCALE)
            turned = self._checked(picture, candidates, threshold, turns)
            # The squares favour a few sure faces over many doubtful ones.
            if (turned[:, SCORE] ** 2).sum() > (faces[:, SCORE] ** 2).sum():
                faces = turned
        return _detections(faces, picture)

    def in_frame(self, frame: np.ndarray, threshold: float) -> Detections:
        """The faces in a video's frame. Later frames will check them, so few get a second look."""
        picture = Picture(frame)
        faces = fuse(self._candidates(picture, threshold, 0, _FRAME_SCALE))
        if not self._network.fixed_size:
            side = max(picture.height, picture.width)
            tallest = _FAINT_HEIGHT * side / _finest(side, _FRAME_SCALE)
            for face, covered in zip(faces, _covered_by_better(faces), strict=True):
                score, faint = face[SCORE], _LOOK_HEIGHT <= face[BOTTOM] - face[TOP] < tallest
                if faint and _CANDIDATE * self.frame_threshold <= score < self.frame_threshold:
                    face[SCORE] = max(score, self._rescored(picture, face, 0))
                elif covered >= _COVERED and self.frame_threshold <= score < _CERTAIN:
                    face[SCORE] = self._rescored(picture, face, 0)
        return _detections(faces[faces[:, SCORE] >= threshold], picture)

    def _candidates(
        self, picture: Picture, threshold: float, turns: int, scale: float, any_way: bool = False
    ) -> np.ndarray:
        """Search `picture` at each size after `turns`. Some may score less than `threshold`."""
        side = max(picture.height, picture.width)
        finest = _finest(side, scale)
        first = finest / 2 if finest >= FIRST_SIDE else finest
        level, found, least = picture.pixels(first), [], min(threshold, _HINT_SCORE)
        for level_scale in _scales(first / side, min(picture.height, picture.width)):
            level = _scaled(level, picture, level_scale)
            found.append(self._search(level, picture, least, turns, any_way))
        if first < finest and _hints_at_more(found[0], first / side):
            level = _scaled(picture.pixels(finest), picture, finest / side)
            found.append(self._search(level, picture, least, turns, any_way))
        return np.concatenate(found)

    def _checked(
        self, picture: Picture, candidates: np.ndarray, threshold: float, turns: int
    ) -> np.ndarray:
        """A row for each face among `candidates`."""
        faces = fuse(candidates[candidates[:, SCORE] >= _CANDIDATE * threshold])
        for face in faces:
            if face[SCORE] < _CERTAIN and not self._network.fixed_size:
                face[SCORE] = self._rescored(picture, face, turns)
        return faces[faces[:, SCORE] >= threshold]

    def _turns(
        self, picture: Picture, candidates: np.ndarray, faces: np.ndarray, threshold: float
    ) -> int:
        """The quarter turns after which a turned candidate beats the upright `faces`, or 0."""
        best, turns = faces[:, SCORE].max(initial=0), 0
        candidates = candidates[candidates[:, SCORE] >= _SUSPECT_SHARE * best]
        if best >= _SURELY_UPRIGHT or self._network.fixed_size or not len(candidates):
            return 0
        suspects = np.concatenate([fuse(candidates[candidates[:, TURNS] == n]) for n in (1, 2, 3)])
        best = max(best, threshold)
        for suspect in suspects[np.argsort(-suspects[:, SCORE])[:_SUSPECTS]]:
            if (score := self._second_look(picture, suspect, round(suspect[TURNS]))) > best:
                best, turns = score, round(suspect[TURNS])
                if best >= _SURELY_UPRIGHT:
                    break
        return turns

    def _rescored(self, picture: Picture, face: np.ndarray, turns: int) -> float:
        return (face[SCORE] + self._second_look(picture, face, turns)) / 2

    def _second_look(self, picture: Picture, face: np.ndarray, turns: int) -> float:
        """The score of the same place, mirrored and at a set size. A chance pattern seldom lasts."""
        centre = complex(face[LEFT] + face[RIGHT], face[TOP] + face[BOTTOM]) / 2
        height = max(face[RIGHT] - face[LEFT], face[BOTTOM] - face[TOP])
        down = 1j ** (1 + turns) * height / 2
        ends = np.array([centre - down, centre + down]).view(float).reshape(2, 2)
        patch = cv2.flip(picture.align(_LOOK, ends), 1)
        candidates = self._network.search(patch, 0.05)
        centres = (candidates[:, [LEFT, TOP]] + candidates[:, [RIGHT, BOTTOM]]) / 2
        central = np.abs(centres - _LOOK.width / 2).max(axis=1) < _LOOK.width / 8
        return candidates[central, SCORE].max(initial=0)

    def _search(
        self, level: np.ndarray, picture: Picture, threshold: float, turns: int, any_way: bool
    ) -> np.ndarray:
        """Search a scaled copy of `picture` after `turns`, and give the places in `picture`."""
        turned = cv2.rotate(level, _QUARTER_TURNS[turns]) if turns else level
        faces = self._network.search(turned, threshold, any_way)
        height, width = turned.shape[:2]
        for _ in range(turns):  # clockwise, back again
            faces[:, XS], faces[:, YS] = height - faces[:, YS], faces[:, XS].copy()
            faces[:, [LEFT, RIGHT]] = faces[:, [RIGHT, LEFT]]
            height, width = width, height
        faces[:, XS] *= picture.width / width
        faces[:, YS] *= picture.height / height
        return faces


def _detections(faces: np.ndarray, picture: Picture) -> Detections:
    faces = faces[np.argsort(faces[:, LEFT])]
    boxes = np.clip(faces[:, BOX], 0, (picture.width, picture.height) * 2)
    keep = areas(boxes) > 0
    return Detections(boxes[keep], faces[keep, LANDMARKS].reshape(-1, 5, 2), faces[keep, SCORE])


def _covered_by_better(faces: np.ndarray) -> np.ndarray:
    """For faces that come best first, the largest share of each box that an earlier one covers."""
    shared = np.tril(intersections(faces[:, BOX], faces[:, BOX]), -1)
    return shared.max(axis=1, initial=0) / areas(faces[:, BOX])


def _finest(side: int, scale: float) -> float:
    """The long side at which a picture with this long side is searched, at the most."""
    return max(min(side, SEARCH_SIDE), min(side * scale, MAX_SEARCH_SIDE), MIN_SEARCH_SIDE)


def _scales(first: float, short_side: int) -> list[float]:
    """The scales at which a picture is searched, largest first."""
    scales = [first]
    while short_side * scales[-1] > LAST_LEVEL_SIDE:
        scales.append(max(scales[-1] / LEVEL_STEP, MIN_SEARCH_SIDE / short_side))
    return scales


def _scaled(pixels: np.ndarray, picture: Picture, scale: float) -> np.ndarray:
    return resize(
        pixels, max(1, round(picture.height * scale)), max(1, round(picture.width * scale))
    )


def _hints_at_more(candidates: np.ndarray, scale: float) -> bool:
    small = (candidates[:, BOTTOM] - candidates[:, TOP]) * scale < _HINT_HEIGHT
    return bool((small & (candidates[:, SCORE] >= _HINT_SCORE)).any())
