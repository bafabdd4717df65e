"""A user's CSV: `path`, and any of `gender`, `age`, `subject`, `split` and other columns."""

import os
import unicodedata
from pathlib import Path

from softbio.data.labels import parse_age, parse_gender, parse_split, plain_spelling
from softbio.data.samples import Dataset, Sample
from softbio.data.table import located, read_table


def find_image(written: str, *folders: str) -> tuple[str, bool]:
    """The absolute path that a cell means, and whether a file is there."""
    forward = written.replace("\\", "/")
    # macOS stores accents in file names apart from their letters; a typed name has them joined.
    spellings = [written, forward, *(unicodedata.normalize(f, forward) for f in ("NFC", "NFD"))]
    for folder in folders:
        for spelling in dict.fromkeys(spellings):
            path = os.path.normpath(os.path.join(folder, spelling))
            if os.path.isfile(path):
                return path, True
    return os.path.normpath(os.path.join(folders[0], forward)), False


def read(path: Path) -> Dataset:
    dataset = Dataset("csv", [])
    folder = str(path.parent)
    spellings: dict[tuple[str, str], str] = {}
    for line, row in read_table(path):
        for name in row.keys() - {"path", "gender", "age", "split"}:  # the first spelling stands
            row[name] = row[name] and spellings.setdefault(
                (name, plain_spelling(row[name])), row[name]
            )
        with located(path, line):
            if not row["path"]:
                raise ValueError("the path is empty; fill it in or delete the row")
            image, exists = find_image(row.pop("path"), folder)
            sample = Sample(
                image,
                gender=parse_gender(row.pop("gender", "")),
                age=parse_age(row.pop("age", "")),
                subject=row.pop("subject", "") or None,
                split=parse_split(row.pop("split", "")),
                columns={name: value for name, value in row.items() if value},
            )
        (dataset.samples if exists else dataset.missing).append(sample)
    return dataset
