"""Rows as CSV or JSON Lines, written as they come."""

import csv
import json
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from softbio.core.errors import SoftbioError
from softbio.core.files import blaming, check_suffix
from softbio.core.tables import protect
from softbio.core.tasks import AGE, GENDER
from softbio.faces.results import class_column
from softbio.runtime.model import ModelInfo

COLUMNS = (
    "source", "status", "face", "x", "y", "width", "height",
    "gender", "p_female", "age", "age_low", "age_high",
)  # fmt: skip
_VIDEO_COLUMNS = ("time", "track")
_FLUSH_EVERY = 0.02  # seconds; soon enough for a program that reads along, and cheap
Row = dict[str, Any]
log = logging.getLogger(__name__)


def columns(info: ModelInfo, video: bool) -> list[str]:
    """The header for a model's results."""
    tasks = [class_column(task.name) for task in info.tasks if task not in (GENDER, AGE)]
    return _header(tasks, video)


def _header(class_columns: Sequence[str], video: bool) -> list[str]:
    pairs = [column for name in class_columns for column in (name, f"p_{name}")]
    return [*COLUMNS, *pairs, *(_VIDEO_COLUMNS if video else ())]


@contextmanager
def row_writer(path: Path | None, header: Sequence[str]) -> Iterator[Callable[[Row], None]]:
    """A function that writes a row to `path`, or to standard output as CSV.

    Earlier output at `path` is replaced only once a row shows that something could be read.
    Any other file there is refused, and so is earlier output that has been given a column.
    """
    if path is None:
        yield _row_function(sys.stdout, header, json_lines=False)
        sys.stdout.flush()
        return
    check_suffix(path, ".csv", ".jsonl")
    json_lines = path.suffix.lower() == ".jsonl"
    replacing = path.is_file() and path.stat().st_size > 0
    if replacing:
        _check_replaceable(path, header, json_lines)
    with blaming(path), ExitStack() as stack:

        def start() -> Callable[[Row], None]:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("w", newline="", encoding="utf-8", errors="backslashreplace")
            return _row_function(stack.enter_context(file), header, json_lines)

        write = None if replacing else start()
        waiting: list[Row] = []

        def add(row: Row) -> None:
            nonlocal write
            waiting.append(row)
            if write or row.get("status") != "unreadable":
                write = write or start()
                for ready in waiting:
                    write(ready)
                waiting.clear()

        yield add
        if write is None:
            log.warning("nothing could be read, so %s is left as it was", path)


def _row_function(file: TextIO, header: Sequence[str], json_lines: bool) -> Callable[[Row], None]:
    table, flushed = csv.writer(file, lineterminator="\n"), 0.0
    if not json_lines:
        table.writerow(map(protect, header))

    def write(row: Row) -> None:
        nonlocal flushed
        if json_lines:
            file.write(json.dumps({name: row.get(name) for name in header}) + "\n")
        else:
            table.writerow([protect(row.get(name)) for name in header])
        if (now := time.monotonic()) - flushed > _FLUSH_EVERY:
            file.flush()
            flushed = now

    return write


def _check_replaceable(path: Path, header: Sequence[str], json_lines: bool) -> None:
    with path.open(newline="", encoding="utf-8", errors="replace") as file:
        try:
            names = _json_keys(file) if json_lines else _csv_columns(file)
        except ValueError, TypeError, csv.Error:
            names = []
    class_columns = [name for name in names[len(COLUMNS) :] if f"p_{name}" in names]
    written = _header(class_columns, video=set(_VIDEO_COLUMNS) <= set(names))
    if names in (written, list(header)):
        return
    added = [name or "an unnamed one" for name in names if name not in written]
    if added and set(COLUMNS) <= set(names):
        raise SoftbioError(f"{path} has been given a column ({added[0]}); choose another name")
    raise SoftbioError(f"{path} exists and is not earlier output; choose another name")


def _csv_columns(file: TextIO) -> list[str]:
    """The header, and an empty name for each column that only some rows have."""
    table = csv.reader(file)
    names = next(table, [])
    return names + [""] * (max(map(len, table), default=0) - len(names))


def _json_keys(file: TextIO) -> list[str]:
    keys: dict[str, None] = {}
    for line in file:
        # A killed run may have left its last line unfinished.
        if line.strip() and (not keys or line.rstrip().endswith("}")):
            keys |= dict.fromkeys(json.loads(line))
    return list(keys)
