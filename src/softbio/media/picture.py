"""A picture that is decoded no more finely than its readers need."""

import numpy as np
from PIL import Image

from softbio.media.geometry import Crop
from softbio.media.images import ImageSource, encoded, load_reduced

# A JPEG with twice this long side or more is first decoded at a half or less, in a third of the time.
FIRST_SIDE = 1280
_ENOUGH_DETAIL = 0.5  # a face may be enlarged to twice its size for the model, at next to no cost


class Picture:
    """Upright RGB. Places are always in pixels of the whole picture, whatever has been decoded."""

    def __init__(self, source: ImageSource) -> None:
        self._source = source if isinstance(source, np.ndarray | Image.Image) else encoded(source)
        self._pixels, (self.height, self.width) = load_reduced(self._source, FIRST_SIDE)

    def pixels(self, side: float | None = None) -> np.ndarray:
        """With a long side of at least `side`, if the picture has that many. By default, all."""
        whole = max(self.height, self.width)
        needed = min(int(side or whole), whole)
        if max(self._pixels.shape[:2]) < needed:
            self._pixels, _ = load_reduced(self._source, needed)
        return self._pixels

    def align(self, crop: Crop, landmarks: np.ndarray) -> np.ndarray:
        """`crop.align`, from enough pixels for this face."""
        whole = max(self.height, self.width)
        pixels = self.pixels(whole * _ENOUGH_DETAIL * crop.enlargement(landmarks))
        return crop.align(pixels, landmarks * (max(pixels.shape[:2]) / whole))
