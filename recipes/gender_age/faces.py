"""FairFace's training faces, held in memory."""

import functools
import json
import multiprocessing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from recipes.coverings import LANDMARKS
from softbio.core.files import write_json
from softbio.core.tasks import AGE_BANDS
from softbio.core.threads import cores
from softbio.data.fingerprints import fingerprint_all
from softbio.data.reading import read_dataset
from softbio.data.samples import Sample
from softbio.data.splits import hold_out, reveal_labels
from softbio.faces.detector import Detector
from softbio.media.geometry import resize
from softbio.media.images import load_image


@dataclass(frozen=True)
class Faces:
    pixels: Tensor  # uint8 [faces, side, side, 3]
    landmarks: Tensor  # complex [faces, 5], from -1 to 1, where the bundled detector puts them
    genders: Tensor  # 0 is female
    bands: Tensor  # indices into AGE_BANDS

    def __len__(self) -> int:
        return len(self.pixels)

    def images(self, indices: Tensor | slice) -> Tensor:
        return self.pixels[indices].permute(0, 3, 1, 2) / 255


def split(fairface: Path, out: Path) -> dict[str, list[Sample]]:
    """The "labelled" faces to learn from, and 2,000 others for "calibration" and every choice.

    Neither has a copy of a validation face. The split is kept in `out`.
    """
    samples = read_dataset(fairface).samples
    by_name = {
        Path(sample.path).relative_to(fairface.absolute()).as_posix(): sample for sample in samples
    }
    if not (path := out / "split.json").exists():
        fingerprints, _ = fingerprint_all([sample.path for sample in samples])
        tasks = ["gender", "age"]
        entries = hold_out(samples, [fingerprints[s.path] for s in samples], tasks, 0.2, seed=0)
        roles = zip(by_name, reveal_labels(entries, tasks, None, 0.2, seed=0), strict=True)
        names: dict[str, list[str]] = {"labelled": [], "calibration": []}
        for name, entry in roles:
            if entry.role in names:
                names[entry.role].append(name)
        write_json(path, names)
    stored = json.loads(path.read_text())
    return {role: [by_name[name] for name in names] for role, names in stored.items()}


def load(samples: list[Sample], side: int) -> Faces:
    with multiprocessing.get_context("fork").Pool(cores(), cv2.setNumThreads, (1,)) as pool:
        read = pool.map(functools.partial(_read, side), [sample.path for sample in samples], 64)
    pixels, landmarks = (torch.from_numpy(np.stack(part)) for part in zip(*read, strict=True))
    landmarks = torch.view_as_complex(2 * landmarks.float() - 1)
    return Faces(pixels, landmarks, *labels_of(samples))


def labels_of(samples: list[Sample]) -> tuple[Tensor, Tensor]:
    """The `genders` and `bands` of `Faces`."""
    genders = torch.tensor([int(sample.gender == "male") for sample in samples])
    return genders, torch.tensor([AGE_BANDS.index(sample.age) for sample in samples])


@functools.cache
def _detector() -> Detector:
    return Detector()


def _read(side: int, path: str) -> tuple[np.ndarray, np.ndarray]:
    image = load_image(path)
    framed = cv2.copyMakeBorder(resize(image, 64, 64), *[16] * 4, cv2.BORDER_REPLICATE)
    detections = _detector().in_frame(framed, threshold=0.3)
    landmarks = np.array(LANDMARKS)
    if detections:
        landmarks = (detections.landmarks[detections.main_face(96, 96)] - 16) / 64
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA), landmarks
