"""The one crop, shared by training and inference, and the arithmetic of boxes."""

from dataclasses import dataclass

import cv2
import numpy as np

# Eyes, nose tip and mouth corners, left to right in the picture, in widths of a square face crop.
FACE = ((0.335, 0.335), (0.665, 0.335), (0.5, 0.53), (0.36, 0.69), (0.64, 0.69))
# Region -> (left, top, width, height) within that face crop.
REGIONS = {"face": (0.0, 0.0, 1.0, 1.0), "eyes": (0.14, 0.13, 0.72, 0.36)}

Landmarks = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Crop:
    """A model's input size and, if known, where a face's landmarks sit in it (in widths)."""

    height: int
    width: int
    landmarks: Landmarks | None = None

    @classmethod
    def of_region(cls, region: str, size: int) -> Crop:
        left, top, width, height = REGIONS[region]
        landmarks = tuple(((x - left) / width, (y - top) / width) for x, y in FACE)
        return cls(round(size * height / width), size, landmarks)

    def resized(self, size: int) -> Crop:
        """The same view with a long side of `size` pixels."""
        scale = size / max(self.height, self.width)
        return Crop(round(self.height * scale), round(self.width * scale), self.landmarks)

    def padded(self, margin: int) -> Crop:
        """This view, with `margin` more pixels of the picture on every side."""
        width = self.width + 2 * margin
        landmarks = self.landmarks and tuple(
            ((x * self.width + margin) / width, (y * self.width + margin) / width)
            for x, y in self.landmarks
        )
        return Crop(self.height + 2 * margin, width, landmarks)

    def fit(self, image: np.ndarray) -> np.ndarray:
        """The largest central part of `image` that has this crop's shape, at its size."""
        height, width = image.shape[:2]
        scale = max(self.height / height, self.width / width)
        rows, columns = max(1, round(self.height / scale)), max(1, round(self.width / scale))
        top, left = (height - rows) // 2, (width - columns) // 2
        return resize(image[top : top + rows, left : left + columns], self.height, self.width)

    def enlargement(self, landmarks: np.ndarray) -> float:
        """How many times larger `align` makes the face with these landmarks."""
        return abs(self._similarity(landmarks)[0])

    def share_inside(self, landmarks: np.ndarray, height: int, width: int) -> float:
        """How much of what `align` cuts lies within a picture of this size. The rest is made up."""
        turn, shift = self._similarity(landmarks)
        corners = turn * np.array([0, width, complex(width, height), height * 1j]) + shift
        picture = np.column_stack([corners.real, corners.imag]).astype(np.float32)
        crop = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (self.width, self.height)
        shared, _ = cv2.intersectConvexConvex(picture, crop.astype(np.float32))
        return shared / (self.height * self.width)

    def align(self, image: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """Turn, scale and shift `image` to bring `landmarks`, [5, 2], nearest to this crop's."""
        turn, shift = self._similarity(landmarks)
        if 0 < abs(turn) < 0.5:  # sampling a large face directly would alias
            factor = min(int(1 / abs(turn)), *image.shape[:2])
            corners = (0, self.width, self.height * 1j, self.width + self.height * 1j)
            image, origin = _reduced_part(image, [(z - shift) / turn for z in corners], factor)
            shift, turn = shift + turn * origin, turn * factor
        shift += (turn - 1) * (0.5 + 0.5j)  # OpenCV counts from pixel centres, landmarks from edges
        matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        size = (self.width, self.height)
        return cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)

    def _similarity(self, landmarks: np.ndarray) -> tuple[complex, complex]:
        # With points as complex numbers the least-squares similarity is z -> turn * z + shift.
        # For five points, plain Python is several times as fast as NumPy.
        source = [complex(*point) for point in landmarks.tolist()]
        target = [complex(*point) * self.width for point in self.landmarks or ()]
        middle = sum(source) / len(source)
        turn = sum((s - middle).conjugate() * t for s, t in zip(source, target, strict=True))
        turn /= sum(abs(s - middle) ** 2 for s in source) + 1e-9
        return turn, sum(target) / len(target) - turn * middle


def _reduced_part(
    image: np.ndarray, corners: list[complex], factor: int
) -> tuple[np.ndarray, complex]:
    """The part of `image` around `corners`, `factor` times smaller, and where it starts."""
    spans = []
    sides = ([z.imag for z in corners], [z.real for z in corners])
    for values, limit in zip(sides, image.shape[:2], strict=True):
        start = int(min(max(min(values) - factor, 0), limit - factor))
        stop = int(min(max(max(values) + 2 * factor, start + factor), limit))
        spans.append((start, (stop - start) // factor))
    (top, rows), (left, columns) = spans
    part = image[top : top + rows * factor, left : left + columns * factor]
    return cv2.resize(part, (columns, rows), interpolation=cv2.INTER_AREA), complex(left, top)


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Halve while that is not too small, then interpolate: as smooth as area sampling, faster."""
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def areas(boxes: np.ndarray) -> np.ndarray:
    """Boxes are [n, 4]: left, top, right, bottom."""
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    one, other = first.T[:, :, None], second.T[:, None, :].copy()
    width, height = np.maximum(np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2]), 0)
    return width * height


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9)
