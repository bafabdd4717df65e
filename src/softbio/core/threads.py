"""Work on many inputs at once, in order and in bounded memory."""

import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath


def cores() -> int:
    """How many cores this process can keep busy: those it may run on, within its CPU quota."""
    return min([os.process_cpu_count() or 1, *map(math.ceil, cpu_quotas(Path("/")))])


@functools.cache
def cpu_quotas(root: Path) -> list[float]:
    """The limits, in cores, that a container or systemd set on this process's Linux control groups."""
    groups, quotas = root / "sys/fs/cgroup", []
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = groups / controllers / level
            # Version 2 has one file with both numbers, and version 1 has a file for each.
            files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
            numbers = " ".join(_text(folder / file) for file in files).split()
            if len(numbers) == 2 and numbers[0].isdigit():  # no limit is "max" or "-1"
                quotas.append(int(numbers[0]) / int(numbers[1]))
    return quotas


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def ordered_map[T, R](work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map` on threads, which run only a little ahead of the reader."""
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, items, buffersize=2 * threads)
