"""`large`: the default model for the faces that it is sure of, and a far larger one for the rest.

The larger network is a public one, downloaded on first use. What softbio trained is in the wheel.
"""

import logging
import threading
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open

from softbio.core.errors import SoftbioError, first_line
from softbio.core.tasks import AGE_BANDS, band_probabilities
from softbio.media.geometry import resize
from softbio.runtime.devices import check_device
from softbio.runtime.info import ModelInfo
from softbio.runtime.large_network import REVISION, TOWER, LargeNetwork, load_tower
from softbio.runtime.model import METADATA_KEY, Model, Probabilities
from softbio.runtime.names import bundled_file

# The default model's answer stands when it is this sure of both the gender and the age band.
SURE_GENDER, SURE_BAND = 0.97, 0.6
_FILES = ("config.json", "model.safetensors")
_GIGABYTES = 3.5

log = logging.getLogger(__name__)


class LargeModel:
    """Thread-safe. `auto` is a GPU if torch finds one."""

    def __init__(self, path: Path, device: str = "auto") -> None:
        self.path, self._device = path, _torch_device(device)
        self.quick = Model(bundled_file("default"))
        try:
            with safe_open(path, "pt") as file:
                self.info = ModelInfo.from_json(file.metadata()[METADATA_KEY], path)
                trained = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise SoftbioError(f"{path} is damaged; install softbio again") from error
        self._network = LargeNetwork(_open_tower()).eval()
        self._network.load_trained(trained)
        self._network.to(self._device)
        self._lock = threading.Lock()  # torch spreads one call over all cores itself

    def __call__(self, faces: np.ndarray) -> Probabilities:
        """`faces` is uint8 [n, 256, 256, 3]."""
        crop = self.quick.info.crop
        answers = self.quick(np.stack([resize(face, crop.height, crop.width) for face in faces]))
        if (doubtful := is_doubtful(answers)).any():
            for task, better in self.ask(faces[doubtful]).items():
                answers[task][doubtful] = better
        return answers

    @torch.no_grad()
    def ask(self, faces: np.ndarray) -> Probabilities:
        """The large network's own answers."""
        with self._lock:
            images = torch.from_numpy(faces).to(self._device).permute(0, 3, 1, 2) / 255
            answers = self._network.probabilities(self._network(images))
        return {task: p.cpu().numpy() for task, p in answers.items()}


def is_doubtful(answers: Probabilities) -> np.ndarray:
    surest_band = band_probabilities(answers["age"], AGE_BANDS).max(axis=1)
    return (answers["gender"].max(axis=1) < SURE_GENDER) | (surest_band < SURE_BAND)


def download_tower() -> Path:
    """The folder with the pretrained network. Once it is there, no connection is opened."""
    cached = [try_to_load_from_cache(TOWER, name, revision=REVISION) for name in _FILES]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    log.warning("downloading %s (%s GB) from the Hugging Face hub, once", TOWER, _GIGABYTES)
    try:
        return Path(snapshot_download(TOWER, revision=REVISION, allow_patterns=list(_FILES)))
    except Exception as error:  # the hub and its HTTP client each have their own
        raise SoftbioError(
            f"could not download {TOWER} ({first_line(error)}); check the network and that "
            f"{_GIGABYTES} GB are free, then try again"
        ) from error


def _open_tower() -> torch.nn.Module:
    folder = download_tower()
    try:
        return load_tower(folder)
    except (SafetensorError, OSError) as error:
        raise SoftbioError(
            f"the download of {TOWER} is damaged ({first_line(error)}); "
            f"delete {folder.parents[1]} and try again"
        ) from error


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
