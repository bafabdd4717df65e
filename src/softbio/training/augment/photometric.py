"""What cameras and codecs do to pictures, on a batch of [batch, 3, height, width] from 0 to 1."""

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional as F


def uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """One random number for each image, shaped to broadcast over it."""
    return torch.empty(len(images), channels, 1, 1, device=images.device).uniform_(low, high)


def sometimes(images: Tensor, chance: float) -> Tensor:
    return uniform(images, 0, 1) < chance


def grey(images: Tensor) -> Tensor:
    return 0.299 * images[:, 0:1] + 0.587 * images[:, 1:2] + 0.114 * images[:, 2:3]


def recolour(images: Tensor) -> Tensor:
    """Other light: colour casts, weak or no colour, haze, and darkness with its sensor noise."""
    saturation = uniform(images, 0.6, 1.4) * ~sometimes(images, 0.08)
    images = torch.lerp(grey(images), images, saturation).clamp(0, 1)
    images = images ** uniform(images, -0.35, 0.35).exp()
    dark = torch.where(sometimes(images, 0.12), uniform(images, 0.15, 0.6), 1)
    gain = uniform(images, 0.75, 1.2) * uniform(images, 0.9, 1.1, channels=3) * dark
    images = torch.addcmul(uniform(images, -0.05, 0.1) * dark, images, gain)
    noise = uniform(images, 0, 0.035) * sometimes(images, 0.2)
    # `randn_like` would keep the images' layout, and is far slower with channels last.
    grain = torch.randn(images.shape, dtype=images.dtype, device=images.device)
    return torch.addcmul(images, grain, noise).clamp(0, 1)


def degrade(images: Tensor, smallest: float = 0.2) -> Tensor:
    """Make a fifth of the batch small or blurred, and a fifth heavily compressed."""
    count, _, height, width = images.shape
    images = images.clone()
    order = torch.randperm(count, device=images.device)
    for indices in order[: count // 5].chunk(3) if count >= 5 else ():
        scale = smallest ** (0.25 + 0.75 * torch.rand(()).item())
        size = (max(4, round(height * scale)), max(4, round(width * scale)))
        small = F.interpolate(images[indices], size, mode="bilinear", antialias=True)
        images[indices] = F.interpolate(small, (height, width), mode="bilinear")
    indices = order[count // 8 : count // 8 + count // 5]
    if len(indices) and min(height, width) >= 8:
        part = (indices, slice(None), slice(height // 8 * 8), slice(width // 8 * 8))
        images[part] = _compress(images[part])
    return images


@functools.cache
def _cosines(device: torch.device) -> tuple[Tensor, Tensor]:
    """The 8×8 cosine transform as a [64, 64] matrix, and a step size for each frequency."""
    n = torch.arange(8.0, device=device)
    basis = F.normalize(torch.cos(math.pi * n[:, None] * (n + 0.5) / 8), dim=1)
    return torch.kron(basis, basis), (10 + 7 * (n[:, None] + n).flatten()) / 255


def _compress(images: Tensor) -> Tensor:
    """JPEG's loss: round each 8×8 block's frequencies, the high ones most coarsely."""
    basis, steps = _cosines(images.device)
    blocks = F.pixel_unshuffle(images, 8).unflatten(1, (3, 64)).movedim(2, -1)
    steps = steps * uniform(images, 0.3, 2.5)[..., None]
    blocks = ((blocks @ basis.T / steps).round() * steps) @ basis
    return F.pixel_shuffle(blocks.movedim(-1, 2).flatten(1, 2), 8).clamp(0, 1)
