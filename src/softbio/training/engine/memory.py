"""Keep a training step's memory for the next step."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """glibc hands freed tensors back to the kernel, and faulting them in again slows each step."""
    if platform.libc_ver()[0] == "glibc":
        allocator = ctypes.CDLL(None)
        allocator.mallopt(_TRIM_THRESHOLD, 1 << 30)
        allocator.mallopt(_MMAP_MAX, 0)
