"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each matrix's gradients.

A step costs a little more than Adam's and does far more, which suits a small network on a CPU.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.9, 0.99  # the decay of the mean gradient, and of its squares
REFRESH = 20  # steps between updates of the bases
LONGEST_SIDE = 400  # a longer side of a matrix is not rotated


class Soap(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    direction = _direction(weight.grad.reshape(len(weight), -1), self.state[weight])
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(direction.view(weight.shape), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    if not state:
        state |= {name: torch.zeros_like(gradient) for name in ("mean", "squares")}
        state["step"] = torch.zeros(())
    step = int(state["step"].add_(1))
    for axis, rows in enumerate((gradient, gradient.T)):
        if gradient.shape[1] > 1 and len(rows) <= LONGEST_SIDE:
            _follow(rows, axis, step, state)
    state["mean"].lerp_(gradient, 1 - MOMENTUM)
    left, right = state.get("basis0"), state.get("basis1")
    state["squares"].lerp_(_rotate(gradient, left, right).square(), 1 - MEMORY)
    spread = (state["squares"] / (1 - MEMORY**step)).sqrt_().add_(1e-9)
    direction = _rotate(state["mean"], left, right) / (1 - MOMENTUM**step) / spread
    return _rotate(direction, *(b if b is None else b.T for b in (left, right)))


def _follow(rows: Tensor, axis: int, step: int, state: dict[str, Tensor]) -> None:
    """Keep one side's covariance, and now and then move its basis by one power iteration."""
    covariance, basis = f"covariance{axis}", f"basis{axis}"
    if step == 1:
        state[covariance] = (1 - MEMORY) * rows @ rows.T
        state[basis] = torch.linalg.eigh(state[covariance].double())[1].flip(1).float()
        return
    state[covariance].addmm_(rows, rows.T, beta=MEMORY, alpha=1 - MEMORY)
    if step % REFRESH == 0:
        moved = state[covariance] @ state[basis]
        order = (state[basis] * moved).sum(dim=0).argsort(descending=True)
        state["squares"] = state["squares"].index_select(axis, order)
        state[basis] = torch.linalg.qr(moved[:, order])[0]


def _rotate(matrix: Tensor, left: Tensor | None, right: Tensor | None) -> Tensor:
    matrix = matrix if left is None else left.T @ matrix
    return matrix if right is None else matrix @ right
