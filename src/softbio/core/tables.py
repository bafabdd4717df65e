"""CSV that a spreadsheet opens safely: a cell that looks like a formula stays text."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any

from softbio.core.files import PathLike, atomic

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def protect(cell: Any) -> Any:
    risky = isinstance(cell, str) and cell.lstrip("' ").startswith(_FORMULA)
    return f"'{cell}" if risky else cell


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and protect(cell[1:]) == cell else cell


def write_csv(
    path: PathLike, header: Sequence[str], rows: Iterable[Sequence[Any]], encoding: str = "utf-8"
) -> None:
    """Replace `path` with a whole table. Excel shows accents only with the encoding utf-8-sig."""
    with (
        atomic(path) as partial,
        partial.open("w", newline="", encoding=encoding, errors="surrogateescape") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(protect, header))
        writer.writerows(map(protect, row) for row in rows)


def read_csv(path: PathLike) -> list[dict[str, str]]:
    """The rows of a file that `write_csv` wrote."""
    with open(path, newline="", encoding="utf-8", errors="surrogateescape") as file:
        return [{k: unprotect(v) for k, v in row.items()} for row in csv.DictReader(file)]
