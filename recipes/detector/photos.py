"""The detector's training photos: WIDER's boxes, and elsewhere the faces that YuNet-n finds."""

import functools
import multiprocessing
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import timm
import torch

from recipes.detector import parts
from softbio.core.threads import cores
from softbio.faces.detector import Detections, Detector
from softbio.media.geometry import Crop, iou, resize
from softbio.media.images import load_image

# A face is a row of 15: its state, a box, and five landmarks.
IGNORED, BOX_ONLY, FULL = 1, 2, 3
ANIMAL_CLASSES = 398  # ImageNet's first classes
_CLASSIFIER = "mobilenetv4_conv_small.e2400_r224_in1k"


@dataclass(frozen=True)
class Photo:
    levels: list[np.ndarray]  # the picture, then halved again and again
    faces: np.ndarray
    lures: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # YuNet's false faces


def load(data: Path, yunet: Path, limit: int | None) -> dict[str, list[Photo]]:
    """The training photos of each kind. `limit` takes only the first few of each."""
    scenes = parts.scenes(data, "train")
    work: dict[str, tuple[Callable[..., Photo], list]] = {
        "groups": (_group_photo, parts.wider(data, "train")),
        "scenes": (_scene, [path for path in scenes if not parts.is_animal(path)]),
        "animals": (_scene, [path for path in scenes if parts.is_animal(path)]),
        "people": (_people, parts.masked(data, "train") + parts.people(data)),
        "portraits": (_portrait, parts.portraits(data)),
    }
    with multiprocessing.get_context("fork").Pool(cores(), cv2.setNumThreads, (1,)) as pool:
        photos = {
            kind: pool.map(functools.partial(read, yunet), items[:limit], 16)
            for kind, (read, items) in work.items()
        }
    for kind in ("people", "portraits"):
        photos[kind] = [photo for photo in photos[kind] if (photo.faces[:, 0] == FULL).any()]
    return photos


@functools.cache
def _teacher(yunet: Path) -> Detector:
    return Detector(yunet, threshold=0.45)


def _group_photo(yunet: Path, item: parts.Labelled) -> Photo:
    path, boxes, invalid = item
    faces = np.zeros((len(boxes), 15))
    faces[:, 0], faces[:, 1:5] = np.where(invalid, IGNORED, BOX_ONLY), boxes
    image = load_image(path)
    candidates = _teacher(yunet)(image).boxes
    return Photo(_levels(image), faces, candidates[iou(candidates, boxes).max(axis=1) == 0])


def _scene(yunet: Path, path: str) -> Photo:
    image = _at_most(load_image(path), 640)
    candidates = _teacher(yunet)(image)
    animals = np.array([_shows_animal(image, box) for box in candidates.boxes], bool)
    animals &= candidates.scores < 0.92  # YuNet is this sure only of people
    false = animals | (candidates.scores < 0.6)
    return Photo(_levels(image), _rows(candidates, sure=0.8)[~false], candidates.boxes[false])


def _people(yunet: Path, path: str) -> Photo:
    image = _at_most(load_image(path), 512)
    faces = _rows(_teacher(yunet)(image, threshold=0.3), sure=0.6)
    # In a crowd YuNet misses some, which would be taught as background, so such photos are dropped.
    return Photo(_levels(image), faces if len(faces) <= 4 else faces[:0])


def _portrait(yunet: Path, path: str) -> Photo:
    image = _at_most(load_image(path), 168)
    framed = cv2.copyMakeBorder(image, *[24] * 4, cv2.BORDER_REPLICATE)
    faces = _rows(_teacher(yunet)(resize(framed, 128, 128)), sure=0.65)
    faces[:, 1:] = faces[:, 1:] * len(framed) / 128 - 24
    return Photo(_levels(image), faces)


@functools.cache
def _classifier() -> torch.nn.Module:
    torch.set_num_threads(1)
    return timm.create_model(_CLASSIFIER, pretrained=True).eval()


@torch.no_grad()
def _shows_animal(image: np.ndarray, box: np.ndarray) -> bool:
    settings = _classifier().pretrained_cfg
    pixels = (_around(image, box, 224, 0.6) / 255 - settings["mean"]) / settings["std"]
    logits = _classifier()(torch.from_numpy(pixels).float().permute(2, 0, 1)[None])[0]
    return bool(logits.softmax(dim=0)[:ANIMAL_CLASSES].sum() > 0.6)


def _around(image: np.ndarray, box: np.ndarray, side: int, share: float) -> np.ndarray:
    """A square picture whose height the box fills by `share`."""
    middle = (box[0] + box[2]) / 2
    crop = Crop(side, side, ((0.5, (1 - share) / 2), (0.5, (1 + share) / 2)))
    return crop.align(image, np.array([[middle, box[1]], [middle, box[3]]]))


def _at_most(image: np.ndarray, side: int) -> np.ndarray:
    scale = min(1, side / max(image.shape))
    return resize(image, round(image.shape[0] * scale), round(image.shape[1] * scale))


def _rows(detections: Detections, sure: float) -> np.ndarray:
    states = np.where(detections.scores >= sure, FULL, IGNORED)
    return np.column_stack([states, detections.boxes, detections.landmarks.reshape(-1, 10)])


def _levels(image: np.ndarray) -> list[np.ndarray]:
    levels = [image]
    while min(levels[-1].shape[:2]) >= 40:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels
