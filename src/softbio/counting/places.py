"""Where in the frame to count: a line that people cross, or a zone that they enter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from softbio.core.errors import SoftbioError
from softbio.media.frames import Size


@dataclass(frozen=True)
class Line:
    """A line between two points, in fractions of the frame from its top left corner.

    With the line drawn from top to bottom, `in` is from left to right. Swap the ends to turn that.
    """

    x1: float
    y1: float
    x2: float
    y2: float

    def __post_init__(self) -> None:
        _check_fractions("line", self.points)
        if self.points[0] == self.points[1]:
            raise SoftbioError("a line's two ends must differ, as in 0.5,0,0.5,1")

    @property
    def points(self) -> tuple[tuple[float, float], ...]:
        return (self.x1, self.y1), (self.x2, self.y2)

    @property
    def inward(self) -> tuple[float, float]:
        """The unit direction that counts as `in`."""
        length = math.dist(*self.points)
        return (self.y2 - self.y1) / length, (self.x1 - self.x2) / length

    def locate(self, point: np.ndarray, size: Size) -> tuple[float, float]:
        """A pixel's distance to the `in` side, and its place along the line, from 0 to 1."""
        start, end = (complex(*corner) for corner in to_pixels(self, size))
        relative = (complex(*point) - start) / (end - start)
        return -relative.imag * abs(end - start), relative.real


@dataclass(frozen=True)
class Zone:
    """A polygon, by its corners in fractions of the frame from the top left."""

    points: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        if len(self.points) < 3 or any(len(point) != 2 for point in self.points):
            raise SoftbioError("a zone needs three or more corners, each an x and a y")
        _check_fractions("zone", self.points)
        if cv2.contourArea(cv2.convexHull(np.array(self.points, np.float32))) < 1e-6:
            raise SoftbioError("a zone's corners must not all lie on one line")

    def depth(self, point: np.ndarray, size: Size) -> float:
        """How many pixels a point lies inside the zone; negative outside."""
        return cv2.pointPolygonTest(to_pixels(self, size), tuple(map(float, point)), True)


Place = Line | Zone
PlaceLike = Place | str | Sequence[float] | Sequence[Sequence[float]] | None


def to_pixels(place: Place, size: Size) -> np.ndarray:
    return (np.array(place.points) * size[::-1]).astype(np.float32)


def choose_place(line: PlaceLike = None, zone: PlaceLike = None) -> Place | None:
    """The line or the zone that a user gave, as text with commas, as numbers or as points."""
    if line is not None and zone is not None:
        raise SoftbioError("give a line or a zone, not both; for both, count the source twice")
    if line is not None:
        numbers = _numbers("line", line)
        if len(numbers) != 4:
            raise SoftbioError(f"a line is four numbers, X1,Y1,X2,Y2, not {len(numbers)}")
        return Line(*numbers)
    if zone is not None:
        numbers = _numbers("zone", zone)
        if len(numbers) % 2:
            raise SoftbioError(f"a zone is pairs of numbers, X,Y,X,Y,X,Y..., not {len(numbers)}")
        return Zone(tuple(zip(numbers[::2], numbers[1::2], strict=True)))
    return None


def _numbers(kind: str, given: PlaceLike) -> list[float]:
    values = given.split(",") if isinstance(given, str) else getattr(given, "points", given)
    try:
        return np.array(values, float).ravel().tolist()
    except TypeError, ValueError:
        raise SoftbioError(
            f"a {kind} is numbers with commas between them, such as 0.5,0,0.5,1, not {given!r}"
        ) from None


def _check_fractions(kind: str, points: Sequence[Sequence[float]]) -> None:
    for value in (value for point in points for value in point):
        if not 0 <= value <= 1:
            raise SoftbioError(
                f"a {kind} is given in fractions of the frame, from 0 to 1, not {value:g}; "
                "divide pixels by the frame's width or height"
            )
