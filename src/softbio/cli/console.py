"""Messages and progress bars on standard error, and tables on standard output."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

# Seconds between lines of progress in a log. They thin out as work goes on, as a camera's never ends.
_FIRST_LINE, _SHORTEST_PAUSE, _LONGEST_PAUSE = 10.0, 30.0, 3600.0
_PAUSE_SHARE = 0.1  # of the time so far
log = logging.getLogger(__name__)


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        print(level + printable(record.getMessage()), file=sys.stderr)


def printable(text: str) -> str:
    """A file's name must not be able to steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show_progress(items: Iterable[Any], what: str, total: int | None) -> Iterator[Any]:
    if total is not None and total <= 2:
        yield from items
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    bar = progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=sys.stdout.isatty(),
    )
    with bar:
        yield from bar.track(items, total, description=what, update_period=0.5)


def log_progress(items: Iterable[Any], what: str, total: int | None) -> Iterator[Any]:
    """Plain lines in place of a bar, for standard error that goes to a file."""
    start = time.monotonic()
    due = _FIRST_LINE
    for done, item in enumerate(items, 1):
        yield item
        elapsed = time.monotonic() - start
        if elapsed < due:
            continue
        due = elapsed + min(max(_SHORTEST_PAUSE, _PAUSE_SHARE * elapsed), _LONGEST_PAUSE)
        if total and done < total:
            left = _duration(elapsed / done * (total - done))
            log.info("%s: %s of %s, about %s left", what, f"{done:,}", f"{total:,}", left)
        else:
            log.info("%s: %s in %s", what, f"{done:,}", _duration(elapsed))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )
