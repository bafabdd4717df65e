"""Which photos train the detector, which are for choices ("dev"), and which test it."""

import os
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from softbio.media.sources import walk

Labelled = tuple[str, np.ndarray, np.ndarray]  # a path, its boxes, and which are marked invalid
LAST_ANIMAL = "n02655020"  # ImageNet's classes up to this one are animals
CELEBA_FACES = 6000  # the first files, which are all in its training partition


def wider(data: Path, part: str) -> list[Labelled]:
    """Every seventh photo of WIDER's training set is "dev". Its validation set is "test"."""
    name = "val" if part == "test" else "train"
    table = loadmat(data / f"wider/wider_face_split/wider_face_{name}.mat")
    photos = []
    columns = ("event_list", "file_list", "face_bbx_list", "invalid_label_list")
    for event, *lists in zip(*(table[column][:, 0] for column in columns), strict=True):
        for file, boxes, invalid in zip(*(items[:, 0] for items in lists), strict=True):
            path = data / f"wider/WIDER_{name}/images/{event[0]}/{file[0]}.jpg"
            if path.exists():
                corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:].astype(float)])
                photos.append((str(path), corners, invalid.ravel() > 0))
    if part == "test":
        return photos
    return [photo for index, photo in enumerate(photos) if (index % 7 == 3) == (part == "dev")]


def scenes(data: Path, part: str) -> list[str]:
    """Of every 20 ImageNet photos, 13 are "train", 2 "dev" and 5 "test"."""
    parts = ["test"] * 5 + ["dev"] * 2 + ["train"] * 13
    return [path for i, path in enumerate(walk(data / "scenes")) if parts[i * 7 % 20] == part]


def is_animal(path: str) -> bool:
    return os.path.basename(path)[: len(LAST_ANIMAL)] <= LAST_ANIMAL


def masked(data: Path, part: str) -> list[str]:
    """Photos of people in masks. Folders with an even number are "train", and the rest "test"."""
    folders = sorted(folder for folder in (data / "masked").iterdir() if folder.is_dir())
    chosen = [folder for folder in folders if int(folder.name) % 2 == (part == "test")]
    return [path for folder in chosen for path in walk(folder)]


def people(data: Path) -> list[str]:
    """Heads and shoulders."""
    return [*walk(data / "fairface-wide", (".jpg",)), *list(walk(data / "celeba"))[:CELEBA_FACES]]


def portraits(data: Path) -> list[str]:
    """Faces that fill their picture."""
    return list(walk(data / "fairface/train"))
