"""Work on many inputs at once, in order and in bounded memory."""

import functools
import itertools
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path, PurePosixPath


def cores() -> int:
    """How many cores this process can keep busy: those it may run on, within its CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *map(math.ceil, cpu_quotas(Path("/")))])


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


def chunks[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    """`items` in lists of `size`; the last may be shorter."""
    remaining = iter(items)
    while chunk := list(itertools.islice(remaining, size)):
        yield chunk


def ordered_map[T, R](work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map` on threads. Unlike `Executor.map`, it runs only a little ahead of its reader."""
    if threads == 1:
        yield from map(work, items)
        return
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
