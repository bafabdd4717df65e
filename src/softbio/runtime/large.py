"""`large`: the default model for the faces that it is sure of, and a far larger one for the rest.

The larger network is a public one, downloaded on first use. What softbio trained is in the wheel.
"""

import itertools
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from softbio.core.errors import SoftbioError
from softbio.core.tasks import AGE_BANDS, YEARS, band_probabilities
from softbio.media.geometry import Crop
from softbio.runtime.devices import check_device
from softbio.runtime.large_network import SIZE, Tower, read_head
from softbio.runtime.model import BATCH, Model, Probabilities
from softbio.runtime.names import bundled_file

# The default model's answer stands if it is this sure of the gender and of the age band, and the face
# looks younger than OLD. It knows few old faces.
SURE, SURE_OF_BAND, OLD = 0.92, 0.65, 60
MARGIN = SIZE // 4  # pixels round a face; hair, neck and clothes help the large network
LEAST_INSIDE = 0.75  # of that wider view; the streaks that stand for the rest mislead it


class LargeModel:
    """Thread-safe. `auto` is a GPU if torch finds one."""

    def __init__(self, path: Path, device: str = "auto") -> None:
        self.path, self.quick = path, Model(bundled_file("default"))
        self._head, self.info = read_head(path)
        self._wide_crop = self.info.crop.padded(MARGIN).resized(SIZE)
        self._tower = Tower(_torch_device(device))
        self._lock = threading.Lock()  # torch spreads one call over all cores itself

    def __call__(self, faces: np.ndarray) -> Probabilities:
        """`faces` is uint8 [n, SIZE, SIZE, 3], cut by `info.crop`."""
        small = np.stack([self.quick.info.crop.fit(face) for face in faces])
        return self.reconsider(list(faces), self.quick(small))

    def crop_for(self, landmarks: np.ndarray, height: int, width: int) -> Crop:
        """How to cut a face from a picture of this size: with its surroundings, if it has any."""
        if self._wide_crop.share_inside(landmarks, height, width) >= LEAST_INSIDE:
            return self._wide_crop
        return self.info.crop

    def reconsider(self, views: Sequence[np.ndarray], quick: Probabilities) -> Probabilities:
        """The default model's `quick` answers, with the large network's for the doubtful ones.

        `views` are the same faces, cut by `info.crop` or as `crop_for` says.
        """
        answers = {task: batch.copy() for task, batch in quick.items()}
        doubtful = np.flatnonzero(self.is_doubtful(quick)).tolist()
        for rows in map(list, itertools.batched(doubtful, BATCH)):
            doubts = {task: batch[rows] for task, batch in quick.items()}
            faces = np.stack([views[row] for row in rows])
            with self._lock:
                logits = self._head(self._tower(faces, gender_in_doubt(doubts)), doubts)
            for task, batch in logits.items():
                answers[task][rows] = batch.softmax(dim=1).numpy()
        return answers

    @staticmethod
    def is_doubtful(answers: Probabilities) -> np.ndarray:
        """Which of the default model's answers are worth the large network's time."""
        bands = band_probabilities(answers["age"], AGE_BANDS)
        unsure = gender_in_doubt(answers) | (bands.max(axis=1) < SURE_OF_BAND)
        return unsure | (answers["age"] @ YEARS >= OLD)


def gender_in_doubt(answers: Probabilities) -> np.ndarray:
    """Such faces keep all their tokens: merging costs gender more than it costs age."""
    return answers["gender"].max(axis=1) < SURE


def _torch_device(device: str) -> str:
    check_device(device)
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if device == "auto":
        return next((name for name, there in available.items() if there), "cpu")
    if device not in ("cpu", "cuda"):
        raise SoftbioError(f"'large' runs in torch, not on '{device}'; use auto, cpu or cuda")
    if device == "cuda" and not available["cuda"]:
        raise SoftbioError(
            "the device 'cuda' is not available; with an NVIDIA GPU and its driver, "
            "install a CUDA build of torch: pip install --force-reinstall torch"
        )
    return device
