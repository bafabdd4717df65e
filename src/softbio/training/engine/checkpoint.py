"""A run's state in one safetensors file, replaced atomically."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise
from torch import nn

from softbio.core.errors import SoftbioError
from softbio.core.files import atomic

History = list[dict[str, float]]


def save(
    path: Path,
    step: int,
    module: nn.Module,
    optimizer: torch.optim.Optimizer,
    history: Sequence[dict[str, float]] = (),
) -> None:
    tensors = {f"module.{name}": value for name, value in module.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer.{index}.{name}": value for name, value in state.items()}
    packed = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
    with atomic(path) as partial:
        partial.write_bytes(serialise(packed, {"step": str(step), "log": json.dumps(history)}))


def saved_step(path: Path) -> int:
    if not path.exists():
        return 0
    with _open(path) as file:
        return int(file.metadata()["step"])


def load(path: Path, module: nn.Module, optimizer: torch.optim.Optimizer) -> History:
    """Restore `module` and `optimizer` in place, and return the history so far."""
    weights: dict[str, torch.Tensor] = {}
    state: dict[int, dict[str, torch.Tensor]] = {}
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    with _open(path) as file:
        for key in file.keys():  # noqa: SIM118 (not a dict)
            part, _, name = key.partition(".")
            # A copy, since Windows cannot replace a file while a tensor is mapped from it.
            value = file.get_tensor(key).clone()
            if part == "module":
                weights[name] = value
                continue
            index, _, name = name.partition(".")
            parameter = parameters[int(index)]
            if value.shape == parameter.shape:  # fused optimisers walk both in memory order
                value = torch.empty_like(parameter).copy_(value)
            state.setdefault(int(index), {})[name] = value
        history: History = json.loads(file.metadata()["log"])
    module.load_state_dict(weights)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return history


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except SafetensorError as error:
        raise SoftbioError(f"{path} is damaged; delete it and --resume starts over") from error
