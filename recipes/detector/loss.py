"""How far the network's maps and cells are from a lesson's."""

import torch
from torch import Tensor
from torch.nn import functional as F

from recipes.detector.network import BOX, POINTS, SCORES


def _rows(levels: list[Tensor]) -> Tensor:
    return torch.cat([level.permute(0, 2, 3, 1).flatten(0, 2) for level in levels])


def cell_loss(cells: list[Tensor], turns: list[Tensor], wanted: list[Tensor]) -> dict[str, Tensor]:
    heads, targets = _rows(cells), _rows(wanted)
    upright_score = F.logsigmoid(heads[:, :2]).mean(dim=1, keepdim=True).exp()
    outputs = torch.cat([upright_score, _rows(turns).sigmoid(), heads[:, 2:]], dim=1)
    scores = targets[:, SCORES]
    surprise = F.binary_cross_entropy(outputs[:, SCORES], scores, reduction="none")
    surprise = surprise - F.binary_cross_entropy(scores, scores, reduction="none")
    divergence = (surprise * (0.5 + 1.5 * scores)).sum(dim=0)  # faces are few, so they count more
    on_faces = scores.amax(dim=1) > 0.2
    outputs, targets = outputs[on_faces], targets[on_faces]
    upright, turned = targets[:, 0].square(), targets[:, 1:4].sum(dim=1).square()
    errors = (outputs - targets).abs()
    sides = targets[:, BOX][:, 2:].exp().mean(dim=1)
    box = errors[:, BOX][:, :2].sum(dim=1) / sides + errors[:, BOX][:, 2:].sum(dim=1) / 2
    points = errors[:, POINTS].mean(dim=1) / sides
    count = 10 + upright.sum()
    return {
        "score": 4 * divergence[0] / count,
        "turn": 1.5 * divergence[1:].sum() / count,
        "box": 2 * (box * (upright + 0.05 * turned)).sum() / count,
        "points": 8 * (points * upright).sum() / count,
    }


def unexplained(maps: list[Tensor], wanted: list[Tensor]) -> Tensor:
    """The share of the variance of YuNet's maps that the network's fail to explain."""
    shares = [
        F.mse_loss(x[: len(target)], target) / target[..., ::4, ::4].var(dim=(0, 2, 3)).mean()
        for x, target in zip(maps, wanted, strict=True)
    ]
    return torch.stack(shares).mean()
