"""Everything that a method may use. Test images and hidden labels are not part of it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from softbio.data.crops import CropCache, FaceCropper
from softbio.runs.folder import RunFolder
from softbio.training.config import Config
from softbio.training.engine.batches import Pixels
from softbio.training.engine.hardware import Hardware


@dataclass(frozen=True)
class TrainingSet:
    """A run's images, by index. `labelled`, `calibration` and `pool` hold indices."""

    cropper: FaceCropper
    paths: list[str]
    digests: list[bytes]
    pixels: Pixels
    targets: Tensor  # [images, all classes]; zeros where no label is visible
    labelled: Tensor  # to learn labels from
    calibration: Tensor  # labelled, and never shown to the network
    pool: Tensor  # to use without labels, the labelled ones included
    labels_are_chosen: bool  # some were picked for being hard, so they are no fair sample

    def pixels_at(self, size: int) -> Pixels:
        crops = CropCache(self.cropper.resized(size), self.paths, self.digests)
        return Pixels(crops, self.targets.device)


@dataclass(frozen=True)
class Job:
    config: Config
    data: TrainingSet
    run: RunFolder
    hardware: Hardware

    @property
    def device(self) -> torch.device:
        return self.hardware.device

    @torch.no_grad()
    def in_batches(self, function: Callable[[Tensor], Tensor], indices: Tensor) -> Tensor:
        """`function` of the images at `indices`, a batch at a time and without gradients."""
        size = 256 if self.device.type == "cuda" else 32  # a CPU is fastest within its cache
        with torch.autocast("cuda", torch.bfloat16, self.hardware.use_bf16):
            return torch.cat([function(batch).float() for batch in indices.split(size)])
