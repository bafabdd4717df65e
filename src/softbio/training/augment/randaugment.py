"""RandAugment with random magnitudes, then Cutout: FixMatch's strong augmentation."""

from collections.abc import Callable

import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as V

from softbio.training.augment.photometric import uniform

_GREY = 128


def _factor(strength: float) -> float:
    return 0.05 + 0.9 * strength


def _affine(
    images: Tensor,
    angle: float = 0,
    shift: tuple[float, float] = (0, 0),
    shear: tuple[float, float] = (0, 0),
) -> Tensor:
    pixels = [shift[0] * images.shape[3], shift[1] * images.shape[2]]
    return V.affine(images, angle, pixels, 1.0, list(shear), fill=_GREY)


# Each takes uint8 images and a strength from 0 to 1. The ranges are the FixMatch paper's.
OPERATIONS: tuple[Callable[[Tensor, float], Tensor], ...] = (
    lambda x, s: x,
    lambda x, s: V.autocontrast(x),
    lambda x, s: V.equalize(x),
    lambda x, s: V.adjust_brightness(x, _factor(s)),
    lambda x, s: V.adjust_saturation(x, _factor(s)),
    lambda x, s: V.adjust_contrast(x, _factor(s)),
    lambda x, s: V.adjust_sharpness(x, _factor(s)),
    lambda x, s: V.posterize(x, 4 + int(5 * s)),
    lambda x, s: V.solarize(x, 255 * s),
    lambda x, s: _affine(x, angle=60 * s - 30),
    lambda x, s: _affine(x, shear=(33.4 * s - 16.7, 0)),  # a slope of up to 0.3, in degrees
    lambda x, s: _affine(x, shear=(0, 33.4 * s - 16.7)),
    lambda x, s: _affine(x, shift=(0.6 * s - 0.3, 0)),
    lambda x, s: _affine(x, shift=(0, 0.6 * s - 0.3)),
)


def randaugment(images: Tensor, rounds: int = 2) -> Tensor:
    """Images that draw the same operation in a round share its strength, so it runs batched."""
    pixels = (images * 255).round_().to(torch.uint8).contiguous()
    for _ in range(rounds):
        drawn = torch.randint(len(OPERATIONS), (len(images),))
        groups = drawn.argsort().to(images.device).split(drawn.bincount().tolist())
        strengths = torch.rand(len(OPERATIONS)).tolist()
        for operation, indices, strength in zip(OPERATIONS, groups, strengths, strict=False):
            if len(indices):
                pixels[indices] = operation(pixels[indices], strength)
    return pixels / 255


def cutout(images: Tensor) -> Tensor:
    """Grey out a square with up to half the image's side."""
    _, _, height, width = images.shape
    half = uniform(images, 0, 0.25 * min(height, width))
    dy = torch.arange(height, device=images.device)[:, None] - uniform(images, 0, height)
    dx = torch.arange(width, device=images.device) - uniform(images, 0, width)
    return images.masked_fill((dy.abs() < half) & (dx.abs() < half), _GREY / 255)
