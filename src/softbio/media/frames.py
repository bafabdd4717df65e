"""What a video gives: frames, converted only as far as they are looked at, and news of outages."""

import functools
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

import cv2
import numpy as np

from softbio.media.geometry import resize
from softbio.media.orientation import Size


class Picture(Protocol):
    """Pixels as their source holds them. All sizes and results are upright."""

    @property
    def size(self) -> Size: ...

    def rgb(self, size: Size) -> np.ndarray: ...

    def grey(self, size: Size) -> np.ndarray: ...


@dataclass(frozen=True)
class Frame:
    """One picture of a video, with its time."""

    time: float  # seconds from the start; never goes back
    picture: Picture
    clock: datetime | None = None  # the date and time, where the source has one
    after_gap: bool = False  # whether the stretch since the frame before went unseen

    @classmethod
    def from_array(cls, pixels: np.ndarray, time: float, bgr: bool = False) -> Frame:
        """The frame at `time` seconds whose `pixels` are uint8 [height, width, 3]."""
        return cls(time, ArrayPicture(pixels, bgr))

    @property
    def size(self) -> Size:
        """The height and width of `image`."""
        return self.picture.size

    @functools.cached_property
    def image(self) -> np.ndarray:
        """Upright RGB with square pixels."""
        return self.picture.rgb(self.size)

    def scaled(self, height: int, width: int) -> np.ndarray:
        """`image` at another size, without the cost of converting it at full size."""
        return self.image if (height, width) == self.size else self.picture.rgb((height, width))

    def luma(self, long_side: int = 160) -> np.ndarray:
        """A grey uint8 thumbnail, at most `long_side` pixels long. Its cost ignores the frame's size."""
        height, width = self.size
        scale = min(1, long_side / max(height, width))
        return self.picture.grey((max(1, round(height * scale)), max(1, round(width * scale))))


@dataclass(frozen=True)
class Outage:
    """A live source is down at this moment. `time` and `clock` run on from those of its frames."""

    time: float
    clock: datetime
    cause: str


@dataclass(frozen=True)
class Shot:
    """A picture as a reader hands it to `Video`, which makes a `Frame` of it."""

    picture: Picture
    position: float  # seconds; in a live source, only differences between gaps have a meaning
    after_gap: bool


@dataclass(frozen=True)
class ArrayPicture:
    pixels: np.ndarray  # uint8 [height, width, 3]
    bgr: bool = False

    @property
    def size(self) -> Size:
        return self.pixels.shape[0], self.pixels.shape[1]

    def rgb(self, size: Size) -> np.ndarray:
        pixels = resize(self.pixels, *size)
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if self.bgr else pixels

    def grey(self, size: Size) -> np.ndarray:
        conversion = cv2.COLOR_BGR2GRAY if self.bgr else cv2.COLOR_RGB2GRAY
        return cv2.cvtColor(thumbnail(self.pixels, size), conversion)


def thumbnail(pixels: np.ndarray, size: Size) -> np.ndarray:
    """Each pixel is the mean of 16 samples, which calms sensor noise without reading the rest."""
    height, width = size
    return resize(cv2.resize(pixels, (2 * width, 2 * height)), height, width)
