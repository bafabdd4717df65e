"""A label file that is being filled in. It is whole on disk after every answer."""

import csv
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike, atomic, check_suffix
from softbio.core.tables import protect, unprotect
from softbio.data.layouts.label_file import find_image
from softbio.data.reading import read_dataset
from softbio.data.samples import Sample
from softbio.data.table import name_columns, read_grid

ENCODING = "utf-8-sig"  # without the byte order mark, Excel garbles accents


@dataclass(frozen=True)
class Answer:
    label: str | None  # None takes an answer back
    picked: str | None  # "random", "chosen", or None where the file does not say


def path_cell(image: str, table: Path) -> str:
    """How `table` names `image`: relative to itself, so that the two can be moved together."""
    try:
        relative = os.path.relpath(image, table.absolute().parent).replace(os.sep, "/")
    except ValueError:  # on Windows, another drive
        return image
    return f"./{relative}" if relative.startswith(" ") else relative


def _label_cell(task: str, label: str | None) -> str:
    """A spreadsheet turns 3-9 into a date, and leaves "3 to 9" alone."""
    return (label or "").replace("-", " to ") if task == "age" else protect(label or "")


class LabelFile:
    """A CSV that keeps the rows, columns and delimiter that it has. It need not exist yet.

    It is read again whenever another program has changed it, so that those edits are kept too.
    """

    def __init__(self, path: PathLike) -> None:
        check_suffix(path, ".csv")
        self.path = Path(os.path.abspath(path))
        self._title: list[str]
        self._delimiter: str
        self._header: list[str]
        self._rows: list[list[str]]
        self._read()

    def answer(self, image: str, task: str) -> Answer:
        sample = self.samples.get(image, Sample(image))
        return Answer(sample.label(task), sample.picked)

    def refresh(self) -> None:
        """Take in what another program has written."""
        if self._stamp != self._current_stamp():
            self._read()

    def save(self, task: str, answers: Mapping[str, Answer]) -> None:
        """Write the answers, by image, under the column `task`. If that fails nothing changes."""
        self.refresh()
        try:
            self._enter(task, answers)
            with (
                atomic(self.path.resolve()) as partial,
                partial.open("w", newline="", encoding=ENCODING) as file,
            ):
                file.writelines(self._title)
                writer = csv.writer(file, delimiter=self._delimiter, lineterminator="\n")
                writer.writerows([self._header, *self._rows])
        except OSError as error:
            self._read()
            raise SoftbioError(
                f"the answer was not saved, as {self.path} cannot be written ({error.strerror}); "
                "if a spreadsheet has it open, close that"
            ) from error
        self._stamp = self._current_stamp()

    def _enter(self, task: str, answers: Mapping[str, Answer]) -> None:
        label_at, picked_at = self._column(task), self._column("picked")
        if not any(cells[label_at].strip() for cells in self._rows):
            # Genders that were read from another column must not be hidden by this one.
            for image, sample in self.samples.items():
                for cells in self._rows_of[image]:
                    cells[label_at] = _label_cell(task, sample.label(task))
        for image, answer in answers.items():
            if not self._rows_of[image]:
                cells = [""] * len(self._header)
                cells[self._column("path")] = protect(path_cell(image, self.path))
                self._rows.append(cells)
                self._rows_of[image].append(cells)
                self._added.add(image)
            for cells in self._rows_of[image]:
                cells[label_at] = _label_cell(task, answer.label)
                cells[picked_at] = answer.picked or ""
            sample = self.samples.get(image, Sample(image))
            self.samples[image] = replace(
                sample.with_label(task, answer.label), picked=answer.picked
            )
            # Only the path and `picked` are left of a row that an answer added: it goes again.
            left = [cell for at, cell in enumerate(cells) if cell and at != picked_at]
            if image in self._added and len(left) == 1:
                self._rows.remove(self._rows_of.pop(image)[0])
                del self.samples[image]

    def _column(self, name: str) -> int:
        if name not in name_columns(self._header):
            self._header.append(name)
            for cells in self._rows:
                cells.append("")
        return name_columns(self._header).index(name)

    def _current_stamp(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return (status.st_mtime_ns, status.st_size) if status and status.st_size else None

    def _read(self) -> None:
        stamp = self._current_stamp()
        title, delimiter, header = [], ",", ["path"]
        rows: list[list[str]] = []
        samples: list[Sample] = []
        if stamp:
            dataset, grid = read_dataset(self.path), read_grid(self.path)
            if dataset.layout != "csv" or any("picked" in s.columns for s in dataset.samples):
                raise SoftbioError(
                    f"{self.path} is another tool's export, or has its own 'picked' column; "
                    "choose another --output, and give both files to train"
                )
            title, delimiter, header, samples = (
                grid.title,
                grid.delimiter,
                grid.header,
                dataset.samples,
            )
            rows = [(cells + [""] * len(header))[: len(header)] for _, cells in grid.rows]
        self._stamp, self._title, self._delimiter = stamp, title, delimiter
        self._header, self._rows = header, rows
        self.samples = {sample.path: sample for sample in samples}
        self._added: set[str] = set()
        self._rows_of: dict[str, list[list[str]]] = defaultdict(list)
        path_at = self._column("path")
        for cells in rows:
            image, _ = find_image(unprotect(cells[path_at].strip()), str(self.path.parent))
            self._rows_of[image].append(cells)
