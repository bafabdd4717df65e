"""The detector's training photos, with WIDER's boxes and YuNet's model-labelled landmarks."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat

from softbio.core.threads import cores, ordered_map
from softbio.faces.detector import Detections, Detector
from softbio.media.geometry import iou, resize
from softbio.media.images import load_image
from softbio.media.sources import walk

# A face is a row of 15: its state, a box, and five landmarks.
IGNORED, BOX_ONLY, FULL = 1, 2, 3


@dataclass(frozen=True)
class Photo:
    levels: list[np.ndarray]  # the picture, then halved again and again
    faces: np.ndarray


def wider(root: Path, part: str) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """Each photo that is on disk, with its boxes and which of them are marked invalid."""
    table = loadmat(root / f"wider_face_split/wider_face_{part}.mat")
    photos = []
    columns = ("event_list", "file_list", "face_bbx_list", "invalid_label_list")
    for event, *lists in zip(*(table[name][:, 0] for name in columns), strict=True):
        for name, boxes, invalid in zip(*(items[:, 0] for items in lists), strict=True):
            path = root / f"WIDER_{part}/images/{event[0]}/{name[0]}.jpg"
            if path.exists():
                corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:].astype(float)])
                photos.append((str(path), corners, invalid.ravel() > 0))
    return photos


def scenes(root: Path, part: str) -> list[str]:
    """Of every 20 scene photos, 13 train, 2 set the threshold ("dev") and 5 test."""
    parts = ["test"] * 5 + ["dev"] * 2 + ["train"] * 13
    return [path for i, path in enumerate(walk(root)) if parts[i * 7 % 20] == part]


def load(data: Path, yunet: Path, limit: int | None) -> dict[str, list[Photo]]:
    teacher = Detector(yunet, threshold=0.5)

    def group_photo(item: tuple[str, np.ndarray, np.ndarray]) -> Photo:
        path, boxes, invalid = item
        image = load_image(path)
        faces = np.zeros((len(boxes), 15))
        faces[:, 0], faces[:, 1:5] = np.where(invalid, IGNORED, BOX_ONLY), boxes
        photo = _photo(image, faces)
        for row in np.flatnonzero(~invalid & (boxes[:, 3] - boxes[:, 1] >= 18)):
            _add_landmarks(teacher, photo, faces[row])
        return photo

    def scene(path: str) -> Photo:
        image = load_image(path)
        scale = min(1, 640 / max(image.shape))
        image = resize(image, round(image.shape[0] * scale), round(image.shape[1] * scale))
        return _photo(image, _rows(teacher(image), sure=0.88, doubtful=0.65))

    def portrait(path: str) -> Photo:
        image = load_image(path)
        framed = cv2.copyMakeBorder(image, *[32] * 4, cv2.BORDER_REPLICATE)
        faces = _rows(teacher(resize(framed, 128, 128)), sure=0.75, doubtful=0.5)
        faces[:, 1:] = faces[:, 1:] * len(framed) / 128 - 32
        return _photo(image, faces)

    work = {
        "groups": (group_photo, wider(data / "wider", "train")),
        "scenes": (scene, scenes(data / "scenes", "train")),
        "portraits": (portrait, list(walk(data / "fairface/train"))),
    }
    photos = {
        k: list(ordered_map(read, items[:limit], cores())) for k, (read, items) in work.items()
    }
    photos["portraits"] = [p for p in photos["portraits"] if (p.faces[:, 0] == FULL).any()]
    return photos


def _add_landmarks(teacher: Detector, photo: Photo, face: np.ndarray) -> None:
    """Show the teacher one face at the size that it knows best, 64 px in a picture of 128."""
    scale = 64 / (face[4] - face[2])
    level = int(np.clip(-np.log2(scale), 0, len(photo.levels) - 1))
    shift = 64 - scale * (face[1:3] + face[3:5]) / 2
    step = scale * 2**level
    matrix = np.column_stack([step * np.eye(2), shift + (step - 1) / 2])
    if found := teacher(cv2.warpAffine(photo.levels[level], matrix, (128, 128))):
        overlap = iou(face[None, 1:5] * scale + np.tile(shift, 2), found.boxes)[0]
        if overlap.max() > 0.5:
            face[0], face[5:] = FULL, ((found.landmarks[overlap.argmax()] - shift) / scale).ravel()


def _rows(found: Detections, sure: float, doubtful: float) -> np.ndarray:
    states = np.where(found.scores >= sure, FULL, IGNORED)
    rows = np.column_stack([states, found.boxes, found.landmarks.reshape(-1, 10)])
    return rows[found.scores >= doubtful]


def _photo(image: np.ndarray, faces: np.ndarray) -> Photo:
    levels = [image]
    while min(levels[-1].shape[:2]) >= 56:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return Photo(levels, faces)
