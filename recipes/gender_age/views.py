"""Faces as cameras and detectors deliver them: covered, tilted, loosely boxed, small and dark.

Places are complex numbers from -1 to 1, so that a turn with a zoom is one multiplication.
"""

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional as F

from recipes import coverings
from softbio.training.augment.photometric import degrade, recolour

COVERED, REALIGNED, TILTED, TURNED_BACK, LOOSE = 0.2, 0.3, 0.05, 0.15, 0.05  # chances


@functools.cache
def _sprites() -> Tensor:
    return torch.from_numpy(coverings.sprites(4000)).permute(0, 3, 1, 2)


@functools.cache
def template() -> Tensor:
    """Where FairFace's crops have their five landmarks."""
    return torch.view_as_complex(2 * torch.tensor(coverings.LANDMARKS) - 1)


@functools.cache
def places(side: int) -> Tensor:
    """The centre of each pixel, [side, side]."""
    line = (2 * torch.arange(side) + 1) / side - 1
    return line + 1j * line[:, None]


def _uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, 1, 1).uniform_(low, high)


def _similarity(landmarks: Tensor) -> tuple[Tensor, Tensor]:
    """The `turn` and `shift` that take each face's landmarks nearest to the template."""
    middle = landmarks.mean(dim=1, keepdim=True)
    centred = landmarks - middle
    turn = (centred.conj() * template()).sum(dim=1) / centred.abs().square().sum(dim=1)
    return turn.view(-1, 1, 1), (template().mean() - turn * middle[:, 0]).view(-1, 1, 1)


def sample(images: Tensor, grid: Tensor, padding: str) -> Tensor:
    return F.grid_sample(images, torch.view_as_real(grid), "bilinear", padding, False)


def cover(images: Tensor, landmarks: Tensor) -> Tensor:
    """Draw a mask or glasses on the first few of the batch, in place."""
    count = math.ceil(COVERED * len(images))
    turn, shift = _similarity(landmarks[:count])
    grid = (turn * places(images.shape[-1]) + shift) / (1 + 2 * coverings.MARGIN)
    chosen = _sprites()[torch.randint(len(_sprites()), (count,))] / 255
    drawn = sample(chosen, grid, "zeros")
    light = (0.55 + images[:count].mean(dim=(1, 2, 3), keepdim=True)).clamp(max=1)
    images[:count] = torch.lerp(images[:count], drawn[:, :3] * light, drawn[:, 3:])
    return images


def reframe(images: Tensor, landmarks: Tensor, side: int) -> Tensor:
    """Cut each face at `side` px: as it is, as the detector would align it, or carelessly."""
    count = len(images)

    def sometimes(chance: float) -> Tensor:
        return _uniform(count, 0, 1) < chance

    loose = sometimes(LOOSE)
    angle = _uniform(count, -1, 1) * torch.where(sometimes(TILTED), 0.65, 0.13)
    zoom = torch.where(loose, _uniform(count, 1.15, 1.85), _uniform(count, 0.8, 1.12))
    offset = torch.complex(_uniform(count, -1, 1), _uniform(count, -1, 1)) * 0.09 * zoom
    grid = torch.where(sometimes(0.5), places(side), places(side).flip(1))
    turn, shift = _similarity(landmarks)
    realigned = sometimes(REALIGNED)
    turn, shift = torch.where(realigned, turn, 1), torch.where(realigned, shift, 0)
    grid = grid * (torch.polar(zoom, angle) / turn) + (offset - shift) / turn
    tilt = torch.polar(torch.ones(()), _uniform(count, -0.6, 0.6) * sometimes(TURNED_BACK))
    framed = sample(images, _within_square(grid * tilt) / tilt, "border")
    # FairFace has nothing outside its crops, where a real photo has anything at all.
    outside = (torch.view_as_real(grid).abs().amax(dim=-1) > 1) & sometimes(0.5)
    corner = images.shape[-1] // 3
    backdrop = F.interpolate(images[..., :corner, :corner].roll(1, 0), side, mode="bilinear")
    return torch.where(outside[:, None], backdrop * sometimes(0.6)[:, None], framed)


def _within_square(grid: Tensor) -> Tensor:
    """The nearest places in a crop. One that was cut askew and turned back has streaks for corners."""
    return torch.view_as_complex(torch.view_as_real(grid).clamp(-1, 1))


def spoil(images: Tensor) -> Tensor:
    """Poor light and compression, and some faces as small as the detector finds them."""
    return degrade(recolour(images), smallest=20 / images.shape[-1])
