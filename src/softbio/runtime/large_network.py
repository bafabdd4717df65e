"""The network of `large`: SigLIP 2's image tower, and a head that joins its view to the default's."""

import logging
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import SiglipVisionConfig, SiglipVisionModel

from softbio.core.errors import SoftbioError, first_line
from softbio.core.tasks import MAX_AGE
from softbio.runtime.info import ModelInfo
from softbio.runtime.int8_linear import int8_is_quick, quantise
from softbio.runtime.model import METADATA_KEY, Probabilities
from softbio.runtime.token_merging import pooled_features

TOWER = "google/siglip2-large-patch16-256"
REVISION = "787800c8990e6f058423089178e718139608408c"
SIZE, WIDTH = 256, 1024  # of the picture that it takes, and of the features that it gives
MERGED_PER_LAYER = 9  # 24 layers take the 256 tokens down to 40
_FILES = ("config.json", "model.safetensors")
_GIGABYTES = 3.5

log = logging.getLogger(__name__)


def download() -> Path:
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


class Tower:
    """The pretrained network, whose weights stay as published."""

    def __init__(self, device: str = "cpu") -> None:
        folder, self._device = download(), device
        try:
            with torch.device("meta"):  # so that no time goes on random weights
                model = SiglipVisionModel(SiglipVisionConfig.from_pretrained(folder))
            tower = getattr(model, "vision_model", model)
            with safe_open(folder / "model.safetensors", "pt") as file:
                weights = {n: file.get_tensor(f"vision_model.{n}") for n in tower.state_dict()}
        except (SafetensorError, OSError) as error:
            raise SoftbioError(
                f"the download of {TOWER} is damaged ({first_line(error)}); "
                f"delete {folder.parents[1]} and try again"
            ) from error
        tower.load_state_dict(weights, assign=True)
        tower.embeddings.position_ids = torch.arange(tower.embeddings.num_positions)[None]
        self._tower = tower.to(device, torch.float32).eval()
        if int8_is_quick(torch.device(device)):
            quantise(tower.encoder)

    @torch.no_grad()
    def __call__(self, faces: np.ndarray, unmerged: np.ndarray) -> Tensor:
        """uint8 [n, SIZE, SIZE, 3] in; [n, WIDTH] out, each of length 1.

        The faces for which `unmerged` is true keep all their tokens, and take twice as long.
        """
        features = torch.empty(len(faces), WIDTH)
        for rows, merged in ((unmerged, 0), (~unmerged, MERGED_PER_LAYER)):
            if rows.any():
                pixels = torch.from_numpy(faces[rows]).to(self._device)
                images = pixels.permute(0, 3, 1, 2) / 127.5 - 1
                features[rows] = pooled_features(self._tower, images, merged).cpu()
        return F.normalize(features, dim=1)


class Head(nn.Module):
    """Each task's logits: a linear map of the tower's features, plus a share of the default's."""

    def __init__(self) -> None:
        super().__init__()
        self.maps = nn.ModuleDict(
            {"gender": nn.Linear(WIDTH, 2), "age": nn.Linear(WIDTH, MAX_AGE + 1)}
        )
        self.shares = nn.ParameterDict({task: torch.ones(()) for task in self.maps})

    def forward(self, features: Tensor, quick: Probabilities) -> dict[str, Tensor]:
        return {
            task: linear(features) + self.shares[task] * as_logits(quick[task])
            for task, linear in self.maps.items()
        }


def read_head(path: Path) -> tuple[Head, ModelInfo]:
    head = Head().requires_grad_(False)
    with safe_open(path, "pt") as file:
        head.load_state_dict({name: file.get_tensor(name) for name in head.state_dict()})
        return head, ModelInfo.from_json(file.metadata()[METADATA_KEY], path)


def as_logits(probabilities: np.ndarray) -> Tensor:
    return torch.from_numpy(probabilities).clamp(min=1e-9).log()
