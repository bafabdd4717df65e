"""How far a training has come, its learning rate, and its checkpoints."""

import math
from pathlib import Path

import torch
from torch import nn

from softbio.training.engine import checkpoint

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WARM_UP = 0.03  # of the run
REPORTS = 20


def autocast() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=DEVICE.type == "cuda")


def adamw(rates: dict[nn.Module, float], weight_decay: float) -> torch.optim.AdamW:
    """Each module's trainable parameters get its peak rate. Only matrices decay."""
    groups = [
        {
            "params": [
                p for p in module.parameters() if p.requires_grad and (p.ndim > 1) == decays
            ],
            "weight_decay": weight_decay * decays,
            "peak_rate": rate,
        }
        for module, rate in rates.items()
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)


class Schedule:
    """A cosine over `steps`. It resumes from `path`."""

    def __init__(
        self,
        path: Path,
        module: nn.Module,
        optimizer: torch.optim.Optimizer,
        steps: int,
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
        cosine = 0.5 + 0.5 * math.cos(math.pi * self.progress)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak_rate"] * min(0.01 + self.progress / WARM_UP, cosine)
        losses = torch.stack(list(terms.values()))
        self._optimizer.zero_grad()
        losses.sum().backward()
        nn.utils.clip_grad_norm_(self._module.parameters(), clip)
        self._optimizer.step()
        self._losses.append(losses.detach())

        before = self.progress
        self.step += 1
        if int(self.progress * REPORTS) > int(before * REPORTS):
            means = dict(zip(terms, torch.stack(self._losses).mean(dim=0).tolist(), strict=True))
            self._losses.clear()
            self._log.append(means)
            checkpoint.save(self._path, self.step, self._module, self._optimizer, self._log)
            shown = ", ".join(f"{name} {value:.3f}" for name, value in means.items())
            print(f"{self._path.stem}: {self.progress:.0%}, step {self.step}: {shown}", flush=True)
