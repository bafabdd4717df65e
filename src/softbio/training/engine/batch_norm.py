"""Run a network in training mode without its batch norm learning from it."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def keeping_statistics(module: nn.Module) -> Iterator[None]:
    """Put the running statistics back afterwards, in place, as a CUDA graph points at them."""
    saved = [buffer.clone() for buffer in module.buffers()]
    yield
    for buffer, before in zip(module.buffers(), saved, strict=True):
        buffer.copy_(before)
