"""How far a training has come, its learning rate, and its checkpoints."""

from pathlib import Path

import torch
from torch import nn

from softbio.training.engine import checkpoint

WARM_UP = 0.02  # of the run
REPORTS = 20


class Schedule:
    """Each group's rate rises to its "peak_rate" and falls to 0 at `steps`. It resumes from `path`."""

    def __init__(
        self, path: Path, module: nn.Module, optimizer: torch.optim.Optimizer, steps: int
    ) -> None:
        self._path, self._module, self._optimizer = path, module, optimizer
        self._steps = steps
        self.step = checkpoint.saved_step(path)
        self._log = checkpoint.load(path, module, optimizer) if self.step else []
        self._losses: list[torch.Tensor] = []

    @property
    def progress(self) -> float:
        return self.step / self._steps

    def update(self, terms: dict[str, torch.Tensor], clip: float = 5.0) -> None:
        """Take one optimiser step on the sum of the loss's `terms`."""
        torch.stack(list(terms.values())).sum().backward()
        self.advance(terms, clip)

    def advance(self, terms: dict[str, torch.Tensor], clip: float = 5.0) -> None:
        """The same, once the gradients are there."""
        share = min(0.01 + self.progress / WARM_UP, 1 - self.progress)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak_rate"] * share
        nn.utils.clip_grad_norm_(self._module.parameters(), clip)
        self._optimizer.step()
        self._optimizer.zero_grad()
        self._losses.append(torch.stack(list(terms.values())).detach())

        self.step += 1
        if self.step * REPORTS % self._steps < REPORTS:
            means = dict(zip(terms, torch.stack(self._losses).mean(dim=0).tolist(), strict=True))
            self._losses.clear()
            self._log.append(means)
            checkpoint.save(self._path, self.step, self._module, self._optimizer, self._log)
            shown = ", ".join(f"{name} {value:.3f}" for name, value in means.items())
            print(f"{self._path.stem}: {self.progress:.0%}, step {self.step}: {shown}", flush=True)
