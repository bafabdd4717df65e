"""Read a delimited text file as a spreadsheet saves it."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.core.tables import unprotect

MAX_BYTES = 256 << 20
_TITLE_LINES = 20
PATH_COLUMNS = (
    "path", "file", "file_name", "filename", "filepath", "file_path", "image_path", "image",
    "image_id", "source",
)  # fmt: skip


def column_name(text: str) -> str:
    name = re.sub(r"\s+", "_", text.strip().lower())
    return {"sex": "gender", "subject_id": "subject"}.get(name, name)


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise SoftbioError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB for a label file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SoftbioError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from error


@contextmanager
def located(path: Path, line: int) -> Iterator[None]:
    """Give a ValueError about a cell its file and line."""
    try:
        yield
    except ValueError as error:
        raise SoftbioError(f"{path}, line {line}: {error}") from error


def read_table(
    path: Path, key: tuple[str, ...] = PATH_COLUMNS, required: tuple[str, ...] = ()
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line number. The first column named in `key` is returned as `key[0]`."""
    lines = list(io.StringIO(read_text(path)))
    start, delimiter = _find_header(path, lines, key)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    written = next(reader)
    header = [column_name(cell) for cell in written]
    header[header.index(next(name for name in key if name in header))] = key[0]
    with located(path, start + 1):
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise ValueError(f"two columns are named '{twice[0]}'; rename one")
        if absent := [name for name in required if name not in header]:
            raise ValueError(f"the '{absent[0]}' column is missing")
    line = start + 1
    try:
        for cells in reader:
            first, line = line + 1, start + reader.line_num
            if cells == written or not "".join(cells).strip():
                continue
            row = {
                n: unprotect(c.strip())
                for n, c in itertools.zip_longest(header, cells, fillvalue="")
            }
            if "\n" in row[key[0]] or (
                line > first and line == len(lines) and cells[-1][-1:] == "\n"
            ):
                raise SoftbioError(f"{path}, line {first}: a quotation mark is never closed")
            if "".join(cells[len(header) :]).strip():
                raise SoftbioError(
                    f"{path}, line {line}: more cells than the header has; "
                    f"put quotation marks around a value that holds {delimiter!r}"
                )
            row.pop("", None)
            yield line, row
    except csv.Error as error:
        raise SoftbioError(
            f"{path}, line {line + 1}: {error}; check its quotation marks"
        ) from error


def _find_header(path: Path, lines: list[str], key: tuple[str, ...]) -> tuple[int, str]:
    """The line and delimiter that give the widest row with a key column."""
    widths = {}
    for (start, line), delimiter in itertools.product(enumerate(lines[:_TITLE_LINES]), ",;\t|"):
        cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
        if any(column_name(cell) in key for cell in cells):
            widths[start, delimiter] = sum(map(bool, cells))
    if not widths:
        raise SoftbioError(f"{path} has no header row with a '{key[0]}' column; add one")
    return max(widths, key=widths.__getitem__)
