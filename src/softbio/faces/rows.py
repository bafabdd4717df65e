"""Results as rows, and rows as CSV or JSON Lines, written as they come."""

import csv
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from softbio.core.errors import SoftbioError
from softbio.core.files import check_suffix
from softbio.core.tables import protect
from softbio.core.tasks import AGE, GENDER
from softbio.faces.results import Result
from softbio.runtime.model import ModelInfo

COLUMNS = (
    "source", "status", "face", "x", "y", "width", "height",
    "gender", "p_female", "age", "age_low", "age_high",
)  # fmt: skip
Row = dict[str, Any]


def _class_column(task: str) -> str:
    return f"{task}_class" if task in (*COLUMNS, "time", "track") else task


def columns(info: ModelInfo, video: bool) -> list[str]:
    others = [_class_column(task.name) for task in info.tasks if task not in (GENDER, AGE)]
    return [
        *COLUMNS,
        *(c for name in others for c in (name, f"p_{name}")),
        *["time", "track"] * video,
    ]


def rows(result: Result) -> Iterator[Row]:
    """A row for each face, or one that says why there is none."""
    shared: Row = {"source": result.source, "status": result.status, "time": _round(result.time, 3)}
    if not result.faces:
        yield shared
    for number, face in enumerate(result.faces):
        x, y, width, height = face.box
        row = shared | {
            "face": number, "x": x, "y": y, "width": width, "height": height,
            "gender": face.gender, "p_female": _round(face.p_female, 4), "age": _round(face.age, 1),
            "age_low": face.age_low, "age_high": face.age_high, "track": face.track,
        }  # fmt: skip
        for task, (name, p) in face.classes.items():
            row |= {_class_column(task): name, f"p_{_class_column(task)}": round(p, 4)}
        yield row


def _round(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)


@contextmanager
def row_writer(path: Path | None, header: Sequence[str]) -> Iterator[Callable[[Row], None]]:
    """A function that writes a row to `path`, or to standard output as CSV."""
    check_suffix(path, ".csv", ".jsonl")
    lines = bool(path and path.suffix.lower() == ".jsonl")
    with ExitStack() as stack:
        file = sys.stdout
        if path:
            _refuse_foreign(
                path, json.dumps({header[0]: 0})[:-2] if lines else ",".join(header[:3])
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(
                path.open("w", newline="", encoding="utf-8", errors="backslashreplace")
            )
        table, flushed = csv.writer(file, lineterminator="\n"), 0.0
        if not lines:
            table.writerow(map(protect, header))

        def write(row: Row) -> None:
            nonlocal flushed
            if lines:
                file.write(json.dumps({name: row.get(name) for name in header}) + "\n")
            else:
                table.writerow([protect(row.get(name)) for name in header])
            if (now := time.monotonic()) - flushed > 0.02:
                file.flush()
                flushed = now

        yield write
        file.flush()


def _refuse_foreign(path: Path, start: str) -> None:
    """Earlier output may be replaced. A label file with a mistyped name may not."""
    if path.is_file():
        with path.open("rb") as file:
            if not start.encode().startswith(file.read(len(start))):
                raise SoftbioError(f"{path} exists and is not earlier output; choose another name")
