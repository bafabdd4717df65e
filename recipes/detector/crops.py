"""Random training crops: parts of photos at every face size, with more faces pasted in."""

import cmath
import functools
import math
import random

import cv2
import numpy as np

from recipes import coverings
from recipes.detector.photos import FULL, IGNORED, Photo
from softbio.media.geometry import areas, intersections

SIDES, SMALL_SIDES = (192, 192, 256), (96, 96, 128, 160)
SMALLEST, LARGEST = 7, 230  # face heights to find; the search at other scales finds the rest
# How often a crop comes from each kind of photo. Only small crops can be filled by a portrait.
SHARES = {"groups": 0.56, "scenes": 0.19, "animals": 0.15, "people": 0.09, "portraits": 0.01}
SMALL_SHARES = {"groups": 0.3, "scenes": 0.12, "animals": 0.18, "people": 0.15, "portraits": 0.25}
PASTED_SHARES = {"scenes": 0.15, "animals": 0.15, "people": 0.3, "portraits": 0.4}
GRIDS, COVERED, HIDDEN = 0.03, 0.1, 0.06  # chances; the last two for each face


class Crops:
    def __init__(self, photos: dict[str, list[Photo]], count: int) -> None:
        self.photos, self.count = photos, count
        self.sprites = coverings.sprites(2000)

    def batch(self, step: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """Pictures, and the faces in each. Every fifth batch is of small ones that a face fills."""
        random.seed(step)
        side = random.choice(SMALL_SIDES if step % 5 == 4 else SIDES)
        images, faces = [], []
        for _ in range(self.count):
            image, rows = self._crop(side)
            faces.append(_settle(rows, _pad(image)))
            images.append(image)
        return np.stack(images), faces

    def _choose(self, shares: dict[str, float]) -> tuple[str, Photo]:
        kind = random.choices(list(shares), list(shares.values()))[0]
        return kind, random.choice(self.photos[kind])

    def _crop(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        kind, photo = self._choose(SHARES if side in SIDES else SMALL_SHARES)
        centre, scale = _framing(kind, photo, side)
        any_way = kind == "scenes" and not len(photo.faces) and random.random() < 0.4
        angle = random.uniform(-math.pi, math.pi) if any_way else _tilt()
        image, faces = _view(photo, centre, scale, angle, side)
        if side in SIDES and random.random() < GRIDS:
            return self._grid(image, faces)
        for _ in range(random.choice((0, 0, 1, 2, 3, 4)) if side in SIDES else 0):
            faces = self._paste(image, faces)
        for face in faces[(faces[:, 0] > IGNORED) & (faces[:, 4] - faces[:, 2] > 16)]:
            if (lot := random.random()) < COVERED and face[0] == FULL:
                _cover(image, face, random.choice(self.sprites))
            elif lot > 1 - HIDDEN:
                _hide_part(image, face, random.choice(self.photos["scenes"]))
        return image, faces

    def _patch(self, shares: dict[str, float], side: int) -> tuple[np.ndarray, np.ndarray]:
        """A square of some photo, around a face or an animal's face if it has one."""
        kind, photo = self._choose(shares)
        height, width = photo.levels[0].shape[:2]
        centre, scale = complex(width, height) / 2, side / min(height, width)
        boxes = photo.faces[photo.faces[:, 0] == FULL, 1:5] if kind == "people" else photo.lures
        if len(boxes):
            box = random.choice(boxes)
            centre, scale = _centre(box), side * random.uniform(0.45, 0.7) / (box[3] - box[1])
        patch, faces = _view(photo, centre, scale, _tilt(), side)
        middle = (faces[:, 1:3] + faces[:, 3:5]) / 2 / side
        off_centre = np.abs(middle - 0.5).max(axis=1)
        faces[off_centre > 0.25, 0] = IGNORED
        return patch, faces[off_centre < 0.6]

    def _paste(self, image: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Blend in a face, or often a piece of a scene, so that a seam gives nothing away."""
        side = round(_log_uniform(16, 0.75 * len(image)))
        left, top = (random.randint(0, len(image) - side) for _ in range(2))
        if intersections(faces[:, 1:5], np.array([[left, top, left + side, top + side]])).any():
            return faces
        patch, added = self._patch(PASTED_SHARES, side)
        part, mask = image[top : top + side, left : left + side], _soft_mask(side)
        part[:] = cv2.blendLinear(patch, part, mask, 1 - mask)
        added[:, 1:] += np.tile((left, top), 7)
        return np.vstack([faces, added])

    def _grid(self, image: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Faces edge to edge, as on a contact sheet or in a video call."""
        side = round(_log_uniform(14, 80))
        count = min(6, len(image) // side)
        covered = intersections(faces[:, 1:5], np.array([[0, 0, count * side, count * side]]))
        share = covered[:, 0] / np.maximum(areas(faces[:, 1:5]), 1)
        faces[share > 0.2, 0] = IGNORED
        rows = [faces[share < 0.9]]
        for top, left in side * np.indices((count, count)).reshape(2, -1).T:
            patch, added = self._patch({"people": 0.3, "portraits": 0.7}, side)
            image[top : top + side, left : left + side] = patch
            added[:, 1:] += np.tile((left, top), 7)
            rows.append(added)
        return image, np.vstack(rows)


def _framing(kind: str, photo: Photo, side: int) -> tuple[complex, float]:
    """Where to look and at what scale: mostly near a face, or near something taken for one."""
    height, width = photo.levels[0].shape[:2]
    faces = photo.faces[photo.faces[:, 0] > IGNORED, 1:5]
    faces = faces[faces[:, 3] - faces[:, 1] >= 12]
    lured = random.random() < (0.6 if kind == "animals" else 0.12)
    boxes = photo.lures if lured and len(photo.lures) else faces
    if len(boxes) and random.random() < (0.4 if kind == "scenes" else 0.88):
        box = random.choice(boxes)
        tall = box[3] - box[1]
        if side in SMALL_SIDES:
            wanted = side * random.uniform(0.25, 1.15)
        elif random.random() < 0.03:  # a part of a far larger face is not a face
            wanted = random.uniform(400, 900)
        else:
            wanted = _log_uniform(9, LARGEST if random.random() < 0.7 else 32)
        scale = min(wanted / tall, np.clip(tall / 24, 1.25, 4))  # a tiny face enlarged is a smear
        if kind != "portraits":
            scale = max(scale, 0.6 * side / max(height, width))
        reach = max(0.5 * side - 0.3 * tall * scale, 0.1 * side) / scale
        centre = _centre(box) + complex(*(random.uniform(-reach, reach) for _ in range(2)))
    else:
        scale = _log_uniform(0.7, 3) * side / min(height, width)
        centre = complex(width * random.uniform(0.2, 0.8), height * random.uniform(0.2, 0.8))
    if kind != "portraits" and random.random() < 0.85:  # mostly keep the crop on the photo
        x, y = (min(side / scale, length) / 2 for length in (width, height))
        centre = complex(min(max(centre.real, x), width - x), min(max(centre.imag, y), height - y))
    return centre, scale


def _centre(box: np.ndarray) -> complex:
    return complex(box[0] + box[2], box[1] + box[3]) / 2


def _log_uniform(low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def _tilt() -> float:
    """Radians. Past an eighth of a turn, a face counts as turned."""
    return random.uniform(-0.8, 0.8) if random.random() < 0.15 else random.gauss(0, 0.1)


@functools.cache
def _soft_mask(side: int) -> np.ndarray:
    x, y = np.abs(np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j])
    return np.clip((1 - (x**3 + y**3) ** (1 / 3)) * 6, 0, 1).astype(np.float32)


def _view(
    photo: Photo, centre: complex, scale: float, angle: float, side: int
) -> tuple[np.ndarray, np.ndarray]:
    level = min(max(int(-math.log2(scale)), 0), len(photo.levels) - 1)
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
    middle = (points[:, 0] + points[:, 1]) / 2
    if random.random() < 0.5:
        image = cv2.flip(image, 1)
        points, middle = side - points.conj()[:, [0, 1, 3, 2, 4, 6, 5]], side - middle.conj()
    points[:, 0], points[:, 1] = middle - half, middle + half
    return image, np.column_stack([photo.faces[:, 0], np.ascontiguousarray(points).view(float)])


def _lay_over(image: np.ndarray, sprite: np.ndarray, matrix: np.ndarray, box: np.ndarray) -> None:
    """Draw an RGBA `sprite`, moved by `matrix`, where it falls in or near `box`."""
    reach = 0.15 * (box[3] - box[1]) * np.array([-1, -1, 1, 1])
    left, top, right, bottom = np.clip(box + reach, 0, len(image)).astype(int)
    if right > left and bottom > top:
        matrix[:, 2] -= (left, top)
        drawn = cv2.warpAffine(sprite, matrix, (right - left, bottom - top))
        alpha, part = drawn[..., 3] * np.float32(1 / 255), image[top:bottom, left:right]
        part[:] = cv2.blendLinear(drawn[..., :3].copy(), part, alpha, 1 - alpha)


def _cover(image: np.ndarray, face: np.ndarray, sprite: np.ndarray) -> None:
    source = np.add(coverings.LANDMARKS, coverings.MARGIN) / (1 + 2 * coverings.MARGIN)
    source = np.column_stack([source * coverings.SIDE, np.ones(5)])
    matrix = np.linalg.lstsq(source, face[5:].reshape(5, 2), rcond=None)[0].T.copy()
    _lay_over(image, sprite, matrix, face[1:5])


def _hide_part(image: np.ndarray, face: np.ndarray, scene: Photo) -> None:
    """Put a piece of a scene in front of one side of the face, as a hand or a head might be."""
    piece = cv2.resize(random.choice(scene.levels), (48, 48))
    sprite = np.dstack([piece, (255 * _soft_mask(48)).astype(np.uint8)])
    tall = face[4] - face[2]
    side = tall * random.uniform(0.5, 0.95)
    away = cmath.rect(tall * random.uniform(0.3, 0.5), random.uniform(-math.pi, math.pi))
    corner = _centre(face[1:5]) + away - complex(side, side) / 2
    matrix = np.array([[side / 48, 0, corner.real], [0, side / 48, corner.imag]])
    _lay_over(image, sprite, matrix, face[1:5] + tall * np.array([-1, -1, 1, 1]))


def _pad(image: np.ndarray) -> np.ndarray:
    """Now and then, the black that pads a picture to a multiple of 32. Returns what stays in view."""
    right = bottom = len(image)
    if random.random() < 0.3:
        right, bottom = right - random.randrange(32), bottom - random.randrange(32)
        image[bottom:] = image[:, right:] = 0
    return np.array([[0, 0, right, bottom]], float)


def _settle(faces: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Drop faces that are out of view or far too large, and ignore the borderline ones."""
    boxes = faces[:, 1:5]
    shown = intersections(boxes, visible)[:, 0] / np.maximum(areas(boxes), 1)
    sizes = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    faces[(shown < 0.45) | (sizes < SMALLEST) | (sizes > LARGEST), 0] = IGNORED
    return faces[(shown > 0.2) & (sizes < 1.6 * LARGEST)]
