"""A backbone with one linear head for each task."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from softbio.core.errors import SoftbioError, first_line
from softbio.core.tasks import Task
from softbio.training.networks.backbones import PAPER, create_backbone
from softbio.training.networks.heads import Heads
from softbio.training.networks.window import Window, window_pixels


@dataclass(frozen=True)
class Architecture:
    """All that is needed, with the tasks and the input size, to build a network again."""

    backbone: str
    central: float = 1.0  # the share of the input's sides that the network sees
    single_logit: bool = False  # two classes share one output, as in Keras
    stretch: bool = False  # the input's long side is first squeezed to its short one
    window: Window | None = None  # or only this part of the input is used


def central_shape(shape: Sequence[int], share: float) -> tuple[int, int]:
    return round(int(shape[0]) * share), round(int(shape[1]) * share)


class Network(nn.Module):
    """[batch, 3, height, width] from 0 to 1 in; all tasks' logits, side by side, out."""

    mean: Tensor
    scale: Tensor

    def __init__(
        self,
        architecture: Architecture,
        tasks: Sequence[Task],
        shape: tuple[int, int],
        pretrained: bool = False,
        dropout: float = 0,
        drop_path: float = 0,
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.heads = Heads(tasks)
        self.framed_shape = (min(shape),) * 2 if architecture.stretch else shape
        self._window = architecture.window and window_pixels(architecture.window, shape[1])
        if self._window:
            self.framed_shape = (self._window[0].stop - self._window[0].start,) * 2
        self.shape = central_shape(self.framed_shape, architecture.central)
        name = architecture.backbone
        self.backbone, mean, std = create_backbone(name, self.shape, pretrained, drop_path)
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("scale", 1 / torch.tensor(std).view(1, 3, 1, 1))
        self.dropout = nn.Dropout(dropout)
        try:
            with torch.no_grad():
                width = self.backbone.eval()(torch.zeros(1, 3, *self.shape)).shape[1]
        except (RuntimeError, AssertionError) as error:
            raise SoftbioError(
                f"{name} cannot take images of {self.shape[1]}×{self.shape[0]} "
                f"({first_line(error)}); choose another --size"
            ) from error
        self.width: int = width
        sizes = [
            1 if architecture.single_logit and size == 2 else size for size in self.heads.sizes
        ]
        linears = [nn.Linear(width, size, bias=name != PAPER) for size in sizes]
        for linear in linears:
            nn.init.xavier_uniform_(linear.weight, gain=1 if architecture.single_logit else 0.1)
            if name != PAPER:
                nn.init.zeros_(linear.bias)
        self.linears = nn.ModuleList(linears)

    def place(self, device: torch.device, dtype: torch.dtype = torch.float32) -> Network:
        """Move to `device`, with channels last: the layout that convolutions run fastest in."""
        return self.to(device, dtype).to(memory_format=torch.channels_last)

    def normalise(self, images: Tensor) -> Tensor:
        return (images - self.mean) * self.scale

    def frame(self, images: Tensor) -> Tensor:
        """Each stored image as augmentation gets it."""
        if self._window:
            return images[:, :, self._window[0], self._window[1]]
        if self.architecture.stretch:
            return F.interpolate(images, self.framed_shape, mode="bilinear")
        return images

    def centre(self, images: Tensor) -> Tensor:
        """The part of each stored image that the network sees at test time."""
        images = self.frame(images)
        if self.architecture.central == 1:
            return images
        height, width = self.shape
        top, left = (int(images.shape[2]) - height) // 2, (int(images.shape[3]) - width) // 2
        return images[:, :, top : top + height, left : left + width]

    def classify(self, features: Tensor) -> list[Tensor]:
        features = self.dropout(features)
        logits = [linear(features) for linear in self.linears]
        return [torch.cat([z, z * 0], dim=1) if int(z.shape[1]) == 1 else z for z in logits]

    def forward_features(self, images: Tensor) -> Tensor:
        return self.backbone(self.normalise(images).contiguous(memory_format=torch.channels_last))

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(self.classify(self.forward_features(images)), dim=1).float()
