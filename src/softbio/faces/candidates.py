"""One pass of a detector's network over a picture, which gives several candidates for each face."""

import functools
from pathlib import Path

import cv2
import numpy as np

from softbio.core.errors import SoftbioError
from softbio.runtime.sessions import open_session

STRIDES = (8, 16, 32)
OUTPUTS = [f"{kind}_{stride}" for kind in ("cls", "obj", "bbox", "kps") for stride in STRIDES]
TURNED = "turned"  # an output of the bundled detector that YuNet's files lack

# The columns of a candidate: its score; its box's two corners and five landmarks, as x and y; and
# the quarter turns anticlockwise that would set it upright.
SCORE, BOX, LANDMARKS, TURNS = 0, slice(1, 5), slice(5, 15), 15
LEFT, TOP, RIGHT, BOTTOM = 1, 2, 3, 4
XS, YS = slice(1, 15, 2), slice(2, 15, 2)

TILE = 1088  # bounds the memory that one pass takes
_TILE_OVERLAP = 128  # a larger face is found at the next, smaller search
_SEAM = 4  # a box that comes this close to a tile's edge may be cut by it


class DetectorNetwork:
    """An ONNX file with YuNet's outputs. Thread-safe."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        outputs = {output.name for output in self._session.get_outputs()}
        if not set(OUTPUTS) <= outputs:
            raise SoftbioError(f"{path} is not a face detector with YuNet's outputs")
        self._outputs = [*OUTPUTS, TURNED] if TURNED in outputs else OUTPUTS
        image = self._session.get_inputs()[0]
        self._input, self._takes_bytes = image.name, image.type == "tensor(uint8)"
        self.fixed_size = tuple(image.shape[2:]) if isinstance(image.shape[2], int) else None

    def search(self, image: np.ndarray, threshold: float, any_way: bool = False) -> np.ndarray:
        """The candidates, [n, 16], that score `threshold` or more. They are upright unless `any_way`.

        A large picture is searched in tiles.
        """
        height, width = image.shape[:2]
        tile_height, tile_width = self.fixed_size or (TILE, TILE)
        if height <= tile_height and width <= tile_width:
            return self._run(image, threshold, any_way)
        parts = []
        for top, bottom in tile_spans(height, tile_height):
            for left, right in tile_spans(width, tile_width):
                faces = self._run(image[top:bottom, left:right], threshold, any_way)
                faces[:, XS] += left
                faces[:, YS] += top
                cut = (left > 0) & (faces[:, LEFT] < left + _SEAM)
                cut |= (top > 0) & (faces[:, TOP] < top + _SEAM)
                cut |= (right < width) & (faces[:, RIGHT] > right - _SEAM)
                cut |= (bottom < height) & (faces[:, BOTTOM] > bottom - _SEAM)
                parts.append(faces[~cut])
        return np.concatenate(parts)

    def _run(self, image: np.ndarray, threshold: float, any_way: bool) -> np.ndarray:
        height, width = image.shape[:2]
        padded = self.fixed_size or (height + -height % 32, width + -width % 32)
        if padded != (height, width):
            image = cv2.copyMakeBorder(image, 0, padded[0] - height, 0, padded[1] - width, 0)
        # An int8 detector takes the picture as it is, and YuNet takes planes of BGR.
        batch = image[None] if self._takes_bytes else np.array([cv2.split(image)[::-1]], np.float32)
        outputs = self._session.run(self._outputs, {self._input: batch})
        face, present, box, points = (
            np.concatenate(outputs[start : start + len(STRIDES)], axis=1)[0]
            for start in range(0, len(OUTPUTS), len(STRIDES))
        )
        scores = np.sqrt(face * present)
        if any_way:  # YuNet's own files cannot tell, so any of their faces may be a turned one
            turned = outputs[-1][0] if TURNED in self._outputs else scores
            scores = np.hstack([scores, np.broadcast_to(turned, (len(scores), 3))])
        cells, turns = np.divmod(np.flatnonzero(scores >= threshold), scores.shape[1])
        centre, half = box[cells, :2], np.exp(box[cells, 2:]) / 2
        places = np.concatenate([centre - half, centre + half, points[cells]], axis=1)
        grid = _grid(*padded)[cells, None]
        places = (places.reshape(-1, 7, 2) + grid[..., :2]) * grid[..., 2:]
        return np.column_stack([scores[cells, turns], places.reshape(-1, 14), turns])


@functools.lru_cache(maxsize=32)
def _grid(height: int, width: int) -> np.ndarray:
    """The column, row and stride of each cell of the outputs."""
    levels = [np.mgrid[s : s + 1, : height // s, : width // s].reshape(3, -1) for s in STRIDES]
    return np.hstack(levels)[::-1].T.astype(np.float32)


def tile_spans(length: int, tile: int) -> list[tuple[int, int]]:
    """Equal spans, none longer than `tile`, that cover `length` and overlap enough for a face."""
    overlap = min(_TILE_OVERLAP, tile // 2)
    count = max(1, -(-(length - overlap) // (tile - overlap)))
    step = -(-(length - overlap) // count)
    return [(i * step, min(i * step + step + overlap, length)) for i in range(count)]
