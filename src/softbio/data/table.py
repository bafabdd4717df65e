"""Read a table as a spreadsheet saves it: delimited text, or an Excel workbook."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from softbio.core.errors import SoftbioError, first_line, needs_extra
from softbio.core.tables import unprotect

Record = tuple[int, dict[str, str]]  # a row's line number, and its cells by column
MAX_BYTES = 256 << 20
_TITLE_LINES = 20
PATH_COLUMNS = (
    "path", "file", "file_name", "filename", "filepath", "file_path", "image_path", "image",
    "image_id", "source",
)  # fmt: skip


def column_name(text: str) -> str:
    name = re.sub(r"\s+", "_", text.strip().lower())
    return {"sex": "gender", "subject_id": "subject"}.get(name, name)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise SoftbioError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB for a label file")


def read_text(path: Path) -> str:
    _check_size(path, path.stat().st_size)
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
        unit = {".json": "task", ".xlsx": "row"}.get(path.suffix.lower(), "line")
        raise SoftbioError(f"{path}, {unit} {line}: {error}") from error


@dataclass(frozen=True)
class Grid:
    """A table as it is written, so that it can be written back."""

    title: list[str]  # any lines of text above the header
    delimiter: str
    header: list[str]
    rows: Iterable[tuple[int, list[str]]]  # each with its line number


def read_table(
    path: Path, key: tuple[str, ...] = PATH_COLUMNS, required: tuple[str, ...] = ()
) -> Iterator[Record]:
    """Each row that is not blank. The first column named in `key` is returned as `key[0]`."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise SoftbioError(f"{path} is not in a format that softbio reads; save it as .xlsx")
    grid = _read_workbook(path, key) if path.suffix.lower() == ".xlsx" else read_grid(path, key)
    with located(path, len(grid.title) + 1):
        columns = name_columns(grid.header, key)
        if absent := [name for name in required if name not in columns]:
            raise ValueError(f"the '{absent[0]}' column is missing")
    for line, cells in grid.rows:
        if cells != grid.header and "".join(cells).strip():
            named = itertools.zip_longest(columns, cells, fillvalue="")
            yield line, {name: unprotect(cell.strip()) for name, cell in named if name}


def name_columns(header: list[str], key: tuple[str, ...] = PATH_COLUMNS) -> list[str]:
    """The names that softbio knows a header's columns by."""
    columns = [column_name(cell) for cell in header]
    columns[columns.index(next(name for name in key if name in columns))] = key[0]
    if twice := [name for name in columns if name and columns.count(name) > 1]:
        raise ValueError(f"two columns are named '{twice[0]}'; rename one")
    return columns


def read_grid(path: Path, key: tuple[str, ...] = PATH_COLUMNS) -> Grid:
    """Read delimited text. The header is the widest of the first lines that names a key column."""
    lines = list(io.StringIO(read_text(path)))
    widths = {}
    for (start, line), delimiter in itertools.product(enumerate(lines[:_TITLE_LINES]), ",;\t|"):
        cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
        if _is_header(cells, key):
            widths[start, delimiter] = sum(map(bool, cells))
    if not widths:
        raise _no_header(path, key)
    start, delimiter = max(widths, key=widths.__getitem__)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    header = next(reader)
    keys = [index for index, cell in enumerate(header) if column_name(cell) in key]

    def rows() -> Iterator[tuple[int, list[str]]]:
        last = start + 1
        try:
            for cells in reader:
                first, last = last + 1, start + reader.line_num
                # An open quotation mark swallows lines: into a path, or to the end of the file.
                in_path = any("\n" in cells[index].strip() for index in keys if index < len(cells))
                if in_path or (first < last == len(lines) and cells[-1].endswith("\n")):
                    raise SoftbioError(f"{path}, line {first}: a quotation mark is never closed")
                if "".join(cells[len(header) :]).strip():
                    raise SoftbioError(
                        f"{path}, line {last}: more cells than the header has; "
                        f"put quotation marks around a value that holds {delimiter!r}"
                    )
                yield last, cells
        except csv.Error as error:
            raise SoftbioError(
                f"{path}, line {last + 1}: {error}; check its quotation marks"
            ) from error

    return Grid(lines[:start], delimiter, header, rows())


def _read_workbook(path: Path, key: tuple[str, ...]) -> Grid:
    """The one sheet that has a header with a key column."""
    grids = {}
    for name, rows in _read_sheets(path).items():
        starts = [n for n, cells in enumerate(rows[:_TITLE_LINES]) if _is_header(cells, key)]
        if starts:
            start = max(starts, key=lambda n: sum(map(bool, rows[n])))
            body = list(enumerate(rows, 1))[start + 1 :]
            grids[name] = Grid([""] * start, "", rows[start], body)
    if len(grids) > 1:
        raise SoftbioError(
            f"{path} lists images on several sheets ({', '.join(grids)}); save each as its own file"
        )
    if not grids:
        raise _no_header(path, key)
    return grids.popitem()[1]


def _read_sheets(path: Path) -> dict[str, list[list[str]]]:
    with needs_extra("report"):
        import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and other parts not read
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook,
        ):
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly
                sheets[sheet.title] = [
                    ["" if cell is None else str(cell) for cell in cells] for cells in sheet.values
                ]
    except SoftbioError:
        raise
    except Exception as error:  # the archive, the XML parser and openpyxl each have their own
        raise SoftbioError(
            f"{path} is not an Excel workbook, or has a password: {first_line(error)}"
        ) from error
    return sheets


def _is_header(cells: list[str], key: tuple[str, ...]) -> bool:
    return any(column_name(cell) in key for cell in cells)


def _no_header(path: Path, key: tuple[str, ...]) -> SoftbioError:
    return SoftbioError(f"{path} has no header row with a '{key[0]}' column; add one")
