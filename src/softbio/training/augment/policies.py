"""Named augmentations of a whole batch, [batch, 3, height, width] from 0 to 1, on its device."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from softbio.core.errors import SoftbioError
from softbio.training.augment.photometric import degrade, grey, recolour, sometimes, uniform
from softbio.training.networks.network import central_shape

PAPER_CENTRE = 128 / 144
Transform = Callable[[Tensor], Tensor]


def _unchanged(images: Tensor) -> Tensor:
    return images


@dataclass(frozen=True)
class Augmentation:
    geometric: Transform = _unchanged
    photometric: Transform = _unchanged
    central: float = 1.0  # the share of the image's sides that `geometric` returns

    def __call__(self, images: Tensor) -> Tensor:
        return self.photometric(self.geometric(images))


def _window(images: Tensor, height: int, width: int, reach: tuple[int, int]) -> Tensor:
    """A random, perhaps mirrored window, up to `reach` pixels outside; the edge is reflected."""
    indices = []
    for size, wanted, spare in zip(images.shape[2:], (height, width), reach, strict=True):
        start = torch.randint(
            -spare, size - wanted + spare + 1, (len(images), 1), device=images.device
        )
        index = (start + torch.arange(wanted, device=images.device)).abs()
        indices.append(torch.minimum(index, 2 * size - 2 - index))
    ys, xs = indices
    xs = torch.where(sometimes(images, 0.5).view(-1, 1), xs.flip(1), xs)
    first = torch.arange(len(images), device=images.device)[:, None] * images.shape[2]
    cells = ((first + ys) * images.shape[3])[:, :, None] + xs[:, None, :]
    pixels = images.permute(0, 2, 3, 1).reshape(-1, 3).index_select(0, cells.flatten())
    return pixels.view(-1, height, width, 3).permute(0, 3, 1, 2)


def _flip_and_shift(images: Tensor) -> Tensor:
    height, width = images.shape[2:]
    return _window(images, height, width, (height // 8, width // 8))


def _paper_crop(images: Tensor) -> Tensor:
    return _window(images, *central_shape(images.shape[2:], PAPER_CENTRE), (0, 0))


def _paper_colour(images: Tensor) -> Tensor:
    images = (images * uniform(images, 0.6, 1.4)).clamp(0, 1)
    return torch.lerp(grey(images), images, uniform(images, 0.6, 1.4)).clamp(0, 1)


def _warp(images: Tensor, degrees: Tensor, zoom: Tensor, shift: Tensor) -> Tensor:
    """Turn, scale (above 1 shows more), shift by a share of the side, and mirror half."""
    aspect = images.shape[2] / images.shape[3]
    angle = degrees * (math.pi / 180)
    cos, sin = zoom * angle.cos(), zoom * angle.sin()
    mirror = 1 - 2 * sometimes(images, 0.5)
    top, bottom = (cos * mirror, -sin * aspect), (sin * mirror / aspect, cos)
    matrix = torch.cat([*top, 2 * shift[:, :1], *bottom, 2 * shift[:, 1:]], dim=1).view(-1, 2, 3)
    ys, xs = ((2 * torch.arange(n, device=images.device) + 1) / n - 1 for n in images.shape[2:])
    x, y, offset = matrix[:, None, None].unbind(dim=-1)
    grid = (x * xs[:, None] + offset) + y * ys[:, None, None]
    # Clamping continues the edge, as padding_mode="border" does, which Apple's GPUs may lack.
    for axis, side in enumerate((images.shape[3], images.shape[2])):
        grid[..., axis].clamp_(1 / side - 1, 1 - 1 / side)
    return F.grid_sample(images, grid, align_corners=False)


def _nudge(images: Tensor) -> Tensor:
    shift = uniform(images, -0.06, 0.06, channels=2)
    return _warp(images, uniform(images, -10, 10), uniform(images, 0.85, 1.1), shift)


def _relight(images: Tensor) -> Tensor:
    gain = uniform(images, 0.75, 1.25) * uniform(images, 0.93, 1.07, channels=3)
    return torch.addcmul(uniform(images, -0.08, 0.08), images, gain).clamp_(0, 1)


def _misframe(images: Tensor) -> Tensor:
    """Mostly a detector's small errors; now and then a tilted, tight or loosely boxed face."""
    far = sometimes(images, 0.25)
    degrees = uniform(images, -1, 1) * torch.where(far, 35, 10)
    zoom = torch.where(far, uniform(images, 0.7, 1.9), uniform(images, 0.8, 1.15))
    shift = uniform(images, -1, 1, channels=2) * torch.where(far, 0.12 * zoom, 0.06)
    return _warp(images, degrees, zoom, shift)


AUGMENTATIONS = {
    "none": Augmentation(),
    "paper": Augmentation(_paper_crop, _paper_colour, PAPER_CENTRE),
    "shift": Augmentation(_flip_and_shift),
    "light": Augmentation(_nudge, _relight),
    "wild": Augmentation(_misframe, lambda images: degrade(recolour(images))),
}


def find_augmentation(name: str) -> Augmentation:
    if name not in AUGMENTATIONS:
        raise SoftbioError(f"no augmentation '{name}'; choose from: {', '.join(AUGMENTATIONS)}")
    return AUGMENTATIONS[name]
