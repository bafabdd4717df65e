"""Everything that a method may use. Test images and hidden labels are not part of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor

from softbio.data.faces import Cutter, Faces
from softbio.training.augment.policies import Augmentation
from softbio.training.config import Recipe, Settings
from softbio.training.engine.batches import Pixels


@dataclass(frozen=True)
class Job:
    settings: Settings
    recipe: Recipe
    folder: Path
    accelerator: Accelerator
    augment: Augmentation
    cutter: Cutter
    paths: list[str]  # by row, as are the digests, pixels and targets
    digests: list[bytes]
    pixels: Pixels
    targets: Tensor
    labelled: Tensor  # rows to learn labels from
    calibration: Tensor  # labelled rows that the network never sees
    pool: Tensor  # rows to use without labels, the labelled ones included
    findings: dict[str, Any] = field(default_factory=dict)  # goes into metrics.json

    @property
    def device(self) -> torch.device:
        return self.accelerator.device

    @property
    def halved(self) -> bool:
        return self.accelerator.mixed_precision == "bf16"

    def pixels_at(self, size: int) -> Pixels:
        return Pixels(Faces(self.cutter.resized(size), self.paths, self.digests), self.device)

    @torch.no_grad()
    def apply(self, function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        """Run `function` on `rows`, a batch at a time."""
        size = 256 if self.device.type == "cuda" else 32
        with self.accelerator.autocast():
            return torch.cat([function(part).float() for part in rows.split(size)])
