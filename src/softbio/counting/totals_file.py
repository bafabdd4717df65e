"""A file of totals, CSV or JSON Lines, that outlives the counts which write to it."""

import csv
import io
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.core.files import check_suffix, write_text
from softbio.core.tables import protect
from softbio.counting.counter import Window
from softbio.counting.rows import Row

_KNOWN_BY = {"start", "end", "faces"}  # every release has written these columns
log = logging.getLogger(__name__)


class TotalsFile:
    """Adds rows to a file, each on disk before the next is counted.

    Earlier rows stay. The one exception is a recording or a folder that is counted again: its
    new rows replace its old ones. A CSV file that lacks some of `header` gains those columns.
    """

    def __init__(self, path: Path, header: Sequence[str]) -> None:
        check_suffix(path, ".csv", ".jsonl")
        self._path, self._header = path, list(header)
        stored, rows = read_totals(path) if path.exists() else ([], [])
        self._earlier_sources = {row.get("source") for row in rows}
        if _is_csv(path) and stored and _delimiter(_read_text(path)) != ",":
            raise SoftbioError(
                f"{path} has been saved with semicolons or tabs; save it with commas, "
                "or choose another name"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        self._append("")  # a file that cannot be written fails now, not after the first window

    def add(self, window: Window) -> None:
        row = window.row()
        if _is_csv(self._path):
            row = {name: protect(cell) for name, cell in row.items()}
        source = row["source"]
        if not window.live and source in self._earlier_sources:
            if row["faces"] is None:  # a recording that can no longer be read keeps its rows
                return
            self._earlier_sources.remove(source)
            stored, rows = read_totals(self._path)
            self._rewrite(stored, [old for old in rows if old.get("source") != source])
        # The header is read each time, since the file may have been moved away or edited.
        header = self._stored_header() if _is_csv(self._path) else self._header
        if not set(self._header) <= set(header):
            rows = read_totals(self._path)[1] if header else []
            header = list(dict.fromkeys(header + self._header))
            self._rewrite(header, rows)
        self._append(self._line(header, {name: row.get(name) for name in header}))

    def _stored_header(self) -> list[str]:
        if not self._path.exists():
            return []
        with self._path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            return next(csv.reader(file), [])

    def _line(self, header: list[str], row: Row) -> str:
        if not _is_csv(self._path):
            return json.dumps(row) + "\n"
        cells = [row.get(name) for name in header] + row.get(None, [])  # type: ignore[call-overload]
        csv.writer(line := io.StringIO(), lineterminator="\n").writerow(cells)
        return line.getvalue()

    def _rewrite(self, header: list[str], rows: list[Row]) -> None:
        heading = [dict(zip(header, header, strict=True))] if _is_csv(self._path) else []
        write_text(self._path, "".join(self._line(header, row) for row in heading + rows))

    def _append(self, text: str) -> None:
        data = text.encode(errors="backslashreplace")
        with self._path.open("ab+", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            if data and file.read(1) not in (b"", b"\n"):  # a power cut, or an editor
                data = b"\n" + data
            try:
                while data:
                    data = data[file.write(data) :]
                os.fsync(file.fileno())
            except OSError as error:
                file.truncate(size)  # a full disk leaves no half row
                raise OSError(error.errno, error.strerror, str(self._path)) from error


def read_totals(path: Path) -> tuple[list[str], list[Row]]:
    """The header and rows of a file of totals. A CSV file's cells stay as they are written."""
    text = _read_text(path)
    if not text.strip():
        return [], []
    if _is_csv(path):
        table = csv.DictReader(io.StringIO(text, newline=""), delimiter=_delimiter(text))
        try:
            rows = list(table)
        except csv.Error:
            rows = []
        header = list(table.fieldnames or []) if rows or table.line_num == 1 else []
    else:
        rows = _json_lines(path, text)
        header = list(rows[0]) if rows else []
    if not set(header) >= _KNOWN_BY:
        raise SoftbioError(
            f"{path} is not a file of totals: its first line must name the columns "
            "start, end and faces, as softbio count writes them"
        )
    return header, rows


def _json_lines(path: Path, text: str) -> list[Row]:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            row = json.loads(line) if line.strip() else None
        except json.JSONDecodeError:
            log.warning("%s: line %s is cut off or damaged, and is left out", path, number)
            continue
        if isinstance(row, dict):
            rows.append(row)
    return rows


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() != ".jsonl"


def _delimiter(text: str) -> str:
    return max(",;\t", key=text.partition("\n")[0].count)
