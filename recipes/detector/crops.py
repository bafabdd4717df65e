"""Random training crops: parts of photos at every face size, with portraits pasted in."""

import cmath
import functools
import math
import random

import cv2
import numpy as np
from torch.utils.data import Dataset

from recipes.detector.photos import BOX_ONLY, IGNORED, Photo
from softbio.media.geometry import areas, intersections

MAX_FACES = 48
SMALLEST, LARGEST = 11, 230  # face heights to find; the search at other scales finds the rest


class Batches(Dataset):
    """Item n is the whole batch of step n. Every fourth is of small pictures that a face fills."""

    def __init__(self, photos: dict[str, list[Photo]], batch: int, steps: int) -> None:
        self.photos, self.batch, self.steps = photos, batch, steps

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        random.seed(step)
        side = random.choice((96, 128, 160)) if step % 4 == 3 else 256
        images = np.empty((self.batch, side, side, 3), np.uint8)
        faces = np.zeros((self.batch, MAX_FACES, 15), np.float32)
        for row in range(self.batch):
            images[row], own = self._crop(side)
            faces[row, : len(own)] = own
        return images, faces

    def _crop(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        small = side < 256
        shares = (0.3, 0.35, 0.35) if small else (0.55, 0.44, 0.01)
        kind = random.choices(("groups", "scenes", "portraits"), shares)[0]
        photo = random.choice(self.photos[kind])
        height, width = photo.levels[0].shape[:2]
        heights = photo.faces[:, 4] - photo.faces[:, 2]
        clear = np.flatnonzero((photo.faces[:, 0] > IGNORED) & (heights >= 14))
        if len(clear) and random.random() < (0.3 if kind == "scenes" else 0.85):
            face = photo.faces[random.choice(clear)]
            wanted = side * random.uniform(0.3, 1.15) if small else _log_uniform(12, LARGEST)
            if random.random() < 0.04:  # a part of a far larger face is not a face
                wanted = random.uniform(400, 900)
            own = face[4] - face[2]
            scale = min(wanted / own, np.clip(own / 24, 1.25, 4))  # a tiny face enlarged is a smear
            if kind != "portraits":
                scale = max(scale, 0.7 * side / max(height, width))
            reach = max(0.5 * side - 0.3 * own * scale, 0.1 * side) / scale
            centre = complex(face[1] + face[3], face[2] + face[4]) / 2 + _offset(reach)
        else:
            scale = _log_uniform(0.8, 3) * side / min(height, width)
            centre = complex(width * random.uniform(0.2, 0.8), height * random.uniform(0.2, 0.8))
        if kind != "portraits" and random.random() < 0.85:  # mostly keep the crop on the photo
            x, y = (min(side / scale, length) / 2 for length in (width, height))
            centre = complex(
                np.clip(centre.real, x, width - x), np.clip(centre.imag, y, height - y)
            )
        turn = (
            random.uniform(-3.2, 3.2) if not len(photo.faces) and random.random() < 0.4 else _tilt()
        )
        image, faces = _view(photo, centre, scale, turn, side)
        for _ in range(0 if small else random.choice((0, 1, 2, 3, 4))):
            faces = self._paste(image, faces)
        visible = np.array([[0, 0, side, side]], float)
        if random.random() < 0.3:  # the black that pads a picture to a multiple of 32
            visible[0, 2:] -= np.array([random.randrange(32), random.randrange(32)])
            image[int(visible[0, 3]) :] = image[:, int(visible[0, 2]) :] = 0
        return image, _settle(faces, visible)

    def _paste(self, image: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Blend in a portrait, or as often a piece of a scene, so that a seam gives nothing away."""
        side = round(_log_uniform(20, 200))
        left, top = (random.randint(0, len(image) - side) for _ in range(2))
        if intersections(faces[:, 1:5], np.array([[left, top, left + side, top + side]])).any():
            return faces
        photo = random.choice(self.photos["portraits" if random.random() < 0.6 else "scenes"])
        height, width = photo.levels[0].shape[:2]
        patch, added = _view(
            photo, complex(width, height) / 2, side / min(height, width), _tilt(), side
        )
        part, mask = image[top : top + side, left : left + side], _mask(side)
        part[:] = cv2.blendLinear(patch, part, mask, 1 - mask)
        middle = (added[:, 1:3] + added[:, 3:5]) / 2 / side
        added[np.abs(middle - 0.5).max(axis=1) > 0.25, 0] = IGNORED
        added[:, 1:] += np.tile((left, top), 7)
        return np.vstack([faces, added])


def _log_uniform(low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def _offset(reach: float) -> complex:
    return complex(random.uniform(-reach, reach), random.uniform(-reach, reach))


def _tilt() -> float:
    return random.gauss(0, 0.4 if random.random() < 0.2 else 0.1)


@functools.cache
def _mask(side: int) -> np.ndarray:
    x, y = np.abs(np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j])
    return np.clip((1 - (x**3 + y**3) ** (1 / 3)) * 6, 0, 1).astype(np.float32)


def _view(
    photo: Photo, centre: complex, scale: float, angle: float, side: int
) -> tuple[np.ndarray, np.ndarray]:
    level = int(np.clip(-math.log2(scale), 0, len(photo.levels) - 1))
    turn = cmath.rect(scale, angle)
    shift = complex(side, side) / 2 - turn * centre
    step = turn * 2**level
    start = shift + (step - 1) * (0.5 + 0.5j)
    matrix = np.array([[step.real, -step.imag, start.real], [step.imag, step.real, start.imag]])
    border = random.choice((cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE))
    image = cv2.warpAffine(photo.levels[level], matrix, (side, side), borderMode=border)
    points = np.ascontiguousarray(photo.faces[:, 1:]).view(complex)
    half = (points[:, 1] - points[:, 0]) * scale / 2  # a tilted face keeps the size of its box
    points = points * turn + shift
    middle = points[:, :2].mean(axis=1)
    if random.random() < 0.5:
        image = cv2.flip(image, 1)
        points, middle = side - points.conj()[:, [0, 1, 3, 2, 4, 6, 5]], side - middle.conj()
    points[:, 0], points[:, 1] = middle - half, middle + half
    return image, np.column_stack([photo.faces[:, 0], np.ascontiguousarray(points).view(float)])


def _settle(faces: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Drop faces that are out of view or far too large, and ignore the borderline ones."""
    boxes = faces[:, 1:5]
    shown = intersections(boxes, visible)[:, 0] / np.maximum(areas(boxes), 1)
    heights = boxes[:, 3] - boxes[:, 1]
    faces[(shown < 0.5) | (heights < SMALLEST) | (heights > LARGEST), 0] = IGNORED
    faces[heights < 16, 0] = np.minimum(faces[heights < 16, 0], BOX_ONLY)
    keep = np.flatnonzero((shown > 0.2) & (heights < 1.6 * LARGEST) & (heights > 6))
    return faces[keep[np.argsort(-heights[keep])[:MAX_FACES]]]
