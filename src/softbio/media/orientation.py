"""The eight ways in which a picture may be stored turned or mirrored."""

import struct
from typing import NamedTuple

import cv2
import numpy as np

Size = tuple[int, int]  # height, width

_EXIF = {
    2: (False, True, False), 3: (False, True, True), 4: (False, False, True),
    5: (True, False, False), 6: (True, True, False), 7: (True, True, True), 8: (True, False, True),
}  # fmt: skip


class Orientation(NamedTuple):
    """What makes stored pixels upright, in this order."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, tag: object) -> Orientation:
        return cls(*_EXIF.get(tag, ())) if isinstance(tag, int) else cls()

    @classmethod
    def from_display_matrix(cls, matrix: bytes) -> Orientation:
        # A video's matrix shows the stored (x, y) at (xx * x + yx * y, xy * x + yy * y).
        xx, xy, _, yx, yy = struct.unpack_from("5i", matrix)
        return cls(True, yx < 0, xy < 0) if abs(xy) > abs(xx) else cls(False, xx < 0, yy < 0)

    def turned(self, size: Size) -> Size:
        """The upright size for a stored one, or the other way round."""
        return (size[1], size[0]) if self.transpose else size

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        if self.transpose:
            pixels = cv2.transpose(pixels)
        if self.flip_x or self.flip_y:
            pixels = cv2.flip(pixels, -1 if self.flip_x and self.flip_y else int(self.flip_x))
        return np.ascontiguousarray(pixels)
