"""The device that trains, and this process's place among those that `torchrun` started."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed

from softbio.core.errors import SoftbioError

DEVICES = ("auto", "cpu", "cuda", "mps")
# The others wait while the first process runs the teachers, which can take hours.
GROUP_TIMEOUT = timedelta(days=1)


def find_device(name: str = "auto") -> torch.device:
    """The torch device for one of `DEVICES`. "auto" is CUDA, an Apple GPU or else the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, is_there in present.items() if is_there)
    if name not in present:
        raise SoftbioError(f"cannot train on '{name}'; choose from: {', '.join(DEVICES)}")
    if not present[name]:
        raise SoftbioError(
            f"PyTorch finds no {name} device; install a build for your GPU from "
            "https://pytorch.org/get-started, or use --device cpu"
        )
    return torch.device(name)


def has_fast_bf16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    use_bf16: bool = False
    rank: int = 0
    processes: int = 1

    @property
    def is_main(self) -> bool:
        """Whether this is the process that writes the run's files."""
        return self.rank == 0

    def barrier(self) -> None:
        if self.processes > 1:
            distributed.barrier()

    @contextmanager
    def main_first(self) -> Iterator[None]:
        """The other processes enter once the main one has left, and find its caches full."""
        if not self.is_main:
            self.barrier()
        yield
        if self.is_main:
            self.barrier()

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor with its mean over the processes."""
        if self.processes == 1:
            return
        total = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(total)
        means = (total / self.processes).split([tensor.numel() for tensor in tensors])
        for tensor, mean in zip(tensors, means, strict=True):
            tensor.copy_(mean.view(tensor.shape))


@contextmanager
def open_hardware(name: str) -> Iterator[Hardware]:
    """Join the other processes, if there are any. The caller's random state is put back after."""
    device = find_device(name)
    rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if processes > 1 and not distributed.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=GROUP_TIMEOUT)
    gpus = [torch.cuda.current_device()] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus, device_type="cuda"):
        yield Hardware(device, has_fast_bf16(device), rank if processes > 1 else 0, processes)
