"""Progress of long work. Silent unless a display has been installed, as the command line does."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

Display = Callable[[Iterable[Any], str, int | None], Iterator[Any]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


def track[T](items: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
    """Pass `items` through, showing how many of `total` are done under the title `what`."""
    show = display.get()
    return show(items, what, total) if show else iter(items)
