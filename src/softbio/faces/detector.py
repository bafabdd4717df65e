"""Find faces and five landmarks with the bundled detector, or any file with YuNet's outputs."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.media.geometry import Crop, areas, intersections, resize
from softbio.runtime.sessions import BUNDLED_FOLDER, open_session

STRIDES = (8, 16, 32)
OUTPUTS = [f"{kind}_{stride}" for kind in ("cls", "obj", "bbox", "kps") for stride in STRIDES]
THRESHOLD = 0.7

SEARCH_SIDE = 512  # a picture is first searched with this long side, or at half size if larger
MAX_SEARCH_SIDE = 2560
LEVEL_STEP = 4  # each further search is this many times smaller, to find larger faces
LAST_LEVEL_SIDE = 160  # one search finds any face in a picture with a short side up to this
MIN_SEARCH_SIDE = 96
TILE = 1088  # bounds the memory that one pass takes

CERTAIN = 0.85  # a candidate with a lower score is looked at again
MOST_SECOND_LOOKS = 100
_MERGED_AT_ONCE = 64
_SECOND_CHANCE = 0.7  # of the threshold: the least score that earns one
_LOOK = Crop(96, 96, ((0.5, 0.2), (0.5, 0.8)))  # where the top and bottom of its box go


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

    def __init__(self, path: PathLike | None = None, threshold: float = THRESHOLD) -> None:
        self.path = Path(path) if path else BUNDLED_FOLDER / "detector.onnx"
        self.threshold = threshold
        self._session = open_session(self.path)
        if not set(OUTPUTS) <= {output.name for output in self._session.get_outputs()}:
            raise SoftbioError(f"{self.path} is not a face detector with YuNet's outputs")
        image = self._session.get_inputs()[0]
        self._input, self._takes_bytes = image.name, image.type == "tensor(uint8)"
        self._fixed = tuple(image.shape[2:]) if isinstance(image.shape[2], int) else None

    def __call__(self, image: np.ndarray, threshold: float | None = None) -> Detections:
        """The faces in `image`, left to right."""
        height, width = image.shape[:2]
        threshold = threshold or self.threshold
        level, found = image, []
        for rows, columns in search_sizes(height, width):
            level = resize(level, rows, columns)
            for faces in self._search_tiles(level, threshold * _SECOND_CHANCE):
                faces[:, 1::2] *= width / columns
                faces[:, 2::2] *= height / rows
                found.append(faces)
        faces = _merge(np.concatenate(found))
        for face in faces[:MOST_SECOND_LOOKS]:
            if face[0] < CERTAIN and not self._fixed:
                face[0] = (face[0] + self._second_look(image, face[1:5])) / 2
        faces = faces[faces[:, 0] >= threshold]
        faces = faces[np.argsort(faces[:, 1])]
        boxes = np.clip(faces[:, 1:5], 0, (width, height, width, height))
        keep = areas(boxes) > 0
        return Detections(boxes[keep], faces[keep, 5:].reshape(-1, 5, 2), faces[keep, 0])

    def _second_look(self, image: np.ndarray, box: np.ndarray) -> float:
        """The score of the same place, mirrored and at a set size. A chance pattern seldom lasts."""
        middle = (box[0] + box[2]) / 2
        points = np.array([[middle, box[1]], [middle, box[3]]])
        faces = self._search(cv2.flip(_LOOK.align(image, points), 1), 0.1)
        central = np.abs((faces[:, 1:3] + faces[:, 3:5]) / 2 - _LOOK.width / 2).max(axis=1) < 12
        return faces[central, 0].max(initial=0)

    def _search_tiles(self, image: np.ndarray, threshold: float) -> Iterator[np.ndarray]:
        height, width = image.shape[:2]
        tile_height, tile_width = self._fixed or (TILE, TILE)
        for top, bottom in _spans(height, tile_height):
            for left, right in _spans(width, tile_width):
                faces = self._search(image[top:bottom, left:right], threshold)
                if (bottom - top, right - left) == (height, width):
                    yield faces
                    continue
                faces[:, 1::2] += left
                faces[:, 2::2] += top
                # A face that a seam cuts is whole in the next tile, or at the next level.
                cut = (left > 0) & (faces[:, 1] < left + 4) | (top > 0) & (faces[:, 2] < top + 4)
                cut |= (right < width) & (faces[:, 3] > right - 4)
                cut |= (bottom < height) & (faces[:, 4] > bottom - 4)
                yield faces[~cut]

    def _search(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Candidates as rows of score, box and landmarks: [n, 15]."""
        height, width = image.shape[:2]
        rows, columns = self._fixed or (-(-height // 32) * 32, -(-width // 32) * 32)
        if (rows, columns) != (height, width):
            image = cv2.copyMakeBorder(image, 0, rows - height, 0, columns - width, 0)
        # The bundled detector takes the picture as it is, and YuNet takes planes of BGR.
        batch = image[None] if self._takes_bytes else np.array([cv2.split(image)[::-1]], np.float32)
        outputs = self._session.run(OUTPUTS, {self._input: batch})
        face, present, box, points = (
            np.concatenate(outputs[start : start + len(STRIDES)], axis=1)[0]
            for start in range(0, len(OUTPUTS), len(STRIDES))
        )
        scores = np.sqrt(face * present)
        cells = np.flatnonzero(scores >= threshold)
        centre, half = box[cells, :2], np.exp(box[cells, 2:]) / 2
        places = np.concatenate([centre - half, centre + half, points[cells]], axis=1)
        grid = _grid(rows, columns)[cells, None]
        places = (places.reshape(-1, 7, 2) + grid[..., :2]) * grid[..., 2:]
        return np.concatenate([scores[cells], places.reshape(-1, 14)], axis=1, dtype=float)


@functools.lru_cache(maxsize=32)
def _grid(rows: int, columns: int) -> np.ndarray:
    """The column, row and stride of each cell of the outputs."""
    levels = [np.mgrid[s : s + 1, : rows // s, : columns // s].reshape(3, -1) for s in STRIDES]
    return np.hstack(levels)[::-1].T.astype(np.float32)


def search_sizes(height: int, width: int) -> list[tuple[int, int]]:
    """The sizes at which a picture is searched, largest first."""
    side = max(height, width)
    first = max(min(side, SEARCH_SIDE), min(side / 2, MAX_SEARCH_SIDE), MIN_SEARCH_SIDE)
    scales = [first / side]
    while min(height, width) * scales[-1] > LAST_LEVEL_SIDE:
        scales.append(max(scales[-1] / LEVEL_STEP, MIN_SEARCH_SIDE / min(height, width)))
    return [(max(1, round(height * scale)), max(1, round(width * scale))) for scale in scales]


def _spans(length: int, tile: int) -> list[tuple[int, int]]:
    """Equal spans, none longer than `tile`, that cover `length` and overlap enough for a face."""
    overlap = min(128, tile // 2)
    count = max(1, -(-(length - overlap) // (tile - overlap)))
    step = -(-(length - overlap) // count)
    return [(i * step, min(i * step + step + overlap, length)) for i in range(count)]


def _merge(faces: np.ndarray) -> np.ndarray:
    """Replace each cluster of overlapping candidates by its weighted mean, with its best score."""
    faces = faces[np.argsort(-faces[:, 0])]
    merged = [faces[:0]]
    while len(faces):
        size = areas(faces[:, 1:5])
        own = size[:_MERGED_AT_ONCE, None]
        shared = intersections(faces[:_MERGED_AT_ONCE, 1:5], faces[:, 1:5])
        overlap = shared / (size + own - shared + 1e-9)
        np.fill_diagonal(overlap, 1)
        apart = (overlap < 0.35) & (shared < 0.7 * np.minimum(size, own))
        free, leaders, members = np.ones(len(faces), bool), [], []
        for row in range(len(own)):
            if free[row]:
                leaders.append(row)
                members.append(free)
                free = free & apart[row]
        weights = (overlap[leaders] >= 0.6) * np.array(members) * faces[:, 0] ** 4
        means = weights @ faces / weights.sum(axis=1, keepdims=True)
        means[:, 0] = faces[leaders, 0]
        merged.append(means)
        faces = faces[free]
    return np.concatenate(merged)
