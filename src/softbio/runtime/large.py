"""`large`: the default model for the faces that it is sure of, and a far larger one for the rest.

The larger network is a public one, downloaded on first use. What softbio trained is in the wheel.
"""

import threading
from pathlib import Path

import numpy as np
import torch

from softbio.core.errors import SoftbioError
from softbio.core.tasks import AGE_BANDS, YEARS, band_probabilities
from softbio.media.geometry import Crop
from softbio.runtime.devices import check_device
from softbio.runtime.large_network import SIZE, Tower, read_head
from softbio.runtime.model import Model, Probabilities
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
        self._wide_crop = self.info.crop.padded(MARGIN)
        self._tower = Tower(_torch_device(device))
        self._lock = threading.Lock()  # torch spreads one call over all cores itself

    def __call__(self, faces: np.ndarray) -> Probabilities:
        """`faces` is uint8 [n, side, side, 3], cut by `info.crop` or as `crop_for` says."""
        margin = (faces.shape[1] - SIZE) // 2
        middles = faces[:, margin : margin + SIZE, margin : margin + SIZE]
        answers = self.quick(np.stack([self.quick.info.crop.fit(face) for face in middles]))
        if (doubtful := self.is_doubtful(answers)).any():
            quick = {task: batch[doubtful] for task, batch in answers.items()}
            for task, better in self.reconsider(faces[doubtful], quick).items():
                answers[task][doubtful] = better
        return answers

    def crop_for(self, landmarks: np.ndarray, height: int, width: int) -> Crop:
        """How to cut a face from a picture of this size: with its surroundings, if it has any."""
        if self._wide_crop.share_inside(landmarks, height, width) >= LEAST_INSIDE:
            return self._wide_crop
        return self.info.crop

    def reconsider(self, faces: np.ndarray, quick: Probabilities) -> Probabilities:
        """Ask the large network about `faces`, for which the default model said `quick`."""
        fitted = np.stack([self.info.crop.fit(face) for face in faces])
        with self._lock:
            logits = self._head(self._tower(fitted, gender_in_doubt(quick)), quick)
        return {task: batch.softmax(dim=1).numpy() for task, batch in logits.items()}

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
