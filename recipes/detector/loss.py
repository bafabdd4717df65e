"""Which cells answer for which face, and how wrong they are."""

import functools

import torch
from torch import Tensor
from torch.nn import functional as F

from recipes.detector.photos import FULL, IGNORED
from softbio.faces.detector import STRIDES

HEIGHTS = {8: (0, 44), 16: (32, 100), 32: (76, 1000)}  # the faces that each stride answers for


@functools.cache
def _cells(side: int, device: torch.device) -> Tensor:
    """[cells, 5]: column, row, stride, and the least and greatest face height."""
    rows = [
        (column, row, stride, *HEIGHTS[stride])
        for stride in STRIDES
        for row in range(side // stride)
        for column in range(side // stride)
    ]
    return torch.tensor(rows, dtype=torch.float32, device=device)


def detection_loss(outputs: Tensor, faces: Tensor, side: int) -> Tensor:
    """`outputs` is [batch, cells, 15] and `faces` [batch, faces, 15]. Returns the three losses."""
    cells = _cells(side, outputs.device)
    corner, stride = cells[:, :2], cells[:, 2:3]
    state = faces[:, None, :, 0]
    centre = (faces[:, None, :, 1:3] + faces[:, None, :, 3:5]) / 2
    size = faces[:, None, :, 3:5] - faces[:, None, :, 1:3]
    away = (((corner + 0.5) * stride)[:, None] - centre).abs()  # [batch, cells, faces, 2]
    distance = (away / torch.maximum(0.22 * size, 0.7 * stride[:, None])).amax(dim=-1)
    suits = (size[..., 1] >= cells[:, 3:4]) & (size[..., 1] <= cells[:, 4:5])
    nearest, owner = torch.where(suits & (state > IGNORED), distance, 9).min(dim=-1)
    positive = nearest < 1
    # Cells just off a face, or at a neighbouring stride, may fire: merging removes their boxes.
    near = (size[..., 1] >= 0.75 * cells[:, 3:4]) & (size[..., 1] <= 1.3 * cells[:, 4:5])
    spared = (distance < 1.3) & near & (state > 0) | (distance < 2) & (state == IGNORED)
    counted = positive | ~spared.any(dim=-1)

    truth = faces.gather(1, owner[..., None].expand(-1, -1, 15))
    wanted = truth[..., 1:] / stride - corner.repeat(1, 7)  # in strides from the cell's corner
    half = outputs[..., 3:5].clamp(max=5).exp() / 2
    low, high = outputs[..., 1:3] - half, outputs[..., 1:3] + half
    shared = torch.minimum(high, wanted[..., 2:4]) - torch.maximum(low, wanted[..., :2])
    shared = shared.clamp(min=0)
    sides = (wanted[..., 2:4] - wanted[..., :2]).clamp(min=0.1)
    common = _area(shared)
    overlap = common / (4 * _area(half) + _area(sides) - common)
    off = (outputs[..., 1:3] - (wanted[..., :2] + wanted[..., 2:4]) / 2).abs() / sides
    box = (1 - overlap + off.sum(dim=-1)) * positive
    points = (outputs[..., 5:] - wanted[..., 4:]).abs().mean(dim=-1) / sides[..., 1]
    points = points * (positive & (truth[..., 0] == FULL))

    quality = positive * (0.6 + 0.4 * overlap.detach())
    score = F.binary_cross_entropy_with_logits(outputs[..., 0], quality, reduction="none")
    score = score * (outputs[..., 0].sigmoid() - quality).abs() * counted
    return torch.stack([2 * score.sum(), 2 * box.sum(), 8 * points.sum()]) / positive.sum().clamp(
        min=1
    )


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]
