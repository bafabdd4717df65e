"""Which cells answer for which face, and how wrong they are."""

import functools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recipes.detector.network import BOX, POINTS, SCORES, WIDTH
from recipes.detector.photos import FULL, IGNORED
from softbio.faces.candidates import STRIDES

CELLS_A_FACE = 4


@functools.cache
def _grid(side: int, device: torch.device) -> Tensor:
    """[cells, 3]: the x and y of each cell's corner, and its stride."""
    cells = [(x, y, s) for s in STRIDES for y in range(0, side, s) for x in range(0, side, s)]
    return torch.tensor(cells, dtype=torch.float32, device=device)


def detection_loss(outputs: Tensor, faces: Tensor, turns: Tensor, side: int) -> dict[str, Tensor]:
    """`outputs` is [batch, cells, 18], `faces` [batch, faces, 15] and `turns` [batch].

    The last two are on the processor, where listing the faces does not stall a GPU.
    """
    present = faces[..., 0].nonzero().T.contiguous()
    faces, turns, present = (
        t.to(outputs.device, non_blocking=True) for t in (faces, turns, present)
    )
    grid = _grid(side, outputs.device)
    corner, stride = grid[:, :2], grid[:, 2:]
    centre = corner + outputs[..., BOX][..., :2] * stride
    half = outputs[..., BOX][..., 2:].clamp(-3, 5).exp() * stride / 2
    boxes = torch.cat([centre - half, centre + half], dim=-1)
    logits = outputs[..., SCORES]
    upright = (turns == 0)[:, None]
    turn = F.one_hot(turns, 4)[:, None]
    positive, spared, owner = _assign(boxes, (logits * turn).sum(dim=-1), faces, present, grid)

    truth = faces.gather(1, owner[..., None].expand(-1, -1, 15))
    sides = (truth[..., 3:5] - truth[..., 1:3]).clamp(min=1)
    overlap = _iou(boxes, truth[..., 1:5])
    off_centre = (centre - (truth[..., 1:3] + truth[..., 3:5]) / 2).abs() / sides
    box = (1 - overlap + off_centre.sum(dim=-1)) * positive * torch.where(upright, 1, 0.2)
    points = outputs[..., POINTS] * stride + corner.repeat(1, 5)
    points = (points - truth[..., 5:]).abs().mean(dim=-1) / sides[..., 1]
    points = points * (positive & upright & (truth[..., 0] == FULL))

    # Quality focal loss: the score should say how well the box fits, and easy cells count little.
    quality = (positive * (0.7 + 0.3 * overlap.detach()))[..., None] * turn
    score = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    score = score * (logits.sigmoid() - quality).abs() * ~(spared[..., None] & (turn > 0))
    count = positive.sum().clamp(min=1)
    return {
        "score": 2.5 * score[..., 0].sum() / count,
        "turn": 0.7 * score[..., 1:].sum() / count,
        "box": 1.5 * box.sum() / count,
        "points": 8 * points.sum() / count,
    }


@torch.no_grad()
def _assign(
    boxes: Tensor, logits: Tensor, faces: Tensor, present: Tensor, grid: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Task-aligned assignment: a face goes to the nearby cells that already find it best.

    Returns, for each cell, whether it must fire, whether it may, and for which face.
    """
    pictures, slots = present
    state, truth = faces[pictures, slots, :1], faces[pictures, slots, None, 1:5]  # against cells
    stride, size = grid[:, 2:], truth[..., 2:] - truth[..., :2]
    away = (grid[:, :2] + stride / 2 - (truth[..., :2] + truth[..., 2:]) / 2).abs()
    distance = (away / torch.maximum(0.3 * size, 0.75 * stride)).amax(dim=-1)
    in_strides = size.amax(dim=-1) / stride[:, 0]
    suits = ((in_strides > 1.5) | (stride[:, 0] == STRIDES[0])) & (in_strides < 9)
    overlap = _iou(boxes[pictures], truth)
    fit = logits.sigmoid().sqrt()[pictures] * (overlap + 0.01) ** 3
    fit = fit * ((distance < 1) & suits & (state > IGNORED))
    chosen = fit * (fit >= fit.topk(CELLS_A_FACE, dim=-1).values[..., -1:])
    # A cell whose box lies on a face does no harm: fusion merges it with the face's own.
    harmless = (overlap > 0.45) & (state > 0) | (distance < 1.7) & (state == IGNORED)
    claims = boxes.new_zeros(*faces.shape[:2], len(grid))
    claims[pictures, slots] = torch.where(chosen > 0, 2 + overlap, harmless.float())
    best, owner = claims.max(dim=1)
    return best >= 2, best == 1, owner


def _iou(first: Tensor, second: Tensor) -> Tensor:
    def area(sides: Tensor) -> Tensor:
        return sides[..., 0] * sides[..., 1]

    low = torch.maximum(first[..., :2], second[..., :2])
    shared = area((torch.minimum(first[..., 2:], second[..., 2:]) - low).clamp(min=0))
    both = area(first[..., 2:] - first[..., :2]) + area(second[..., 2:] - second[..., :2])
    return shared / (both - shared).clamp(min=1e-6)


class FeatureLoss(nn.Module):
    """How much of the variance of the teacher's maps the student's fail to explain.

    YuNet learned from ten times as many photos as there are here, and this passes that on. The
    maps are compared through a linear adapter, which leaves the student free to hold more.
    """

    def __init__(self) -> None:
        super().__init__()
        self.adapters = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 1) for _ in STRIDES)
        for adapter in self.adapters:
            nn.init.dirac_(adapter.weight)
            nn.init.zeros_(adapter.bias)

    def forward(self, student: list[Tensor], teacher: list[Tensor]) -> Tensor:
        shares = [
            F.mse_loss(adapter(x), wanted) / wanted.var(dim=(0, 2, 3)).float().mean()
            for adapter, x, wanted in zip(self.adapters, student, teacher, strict=True)
        ]
        return torch.stack(shares).mean()
