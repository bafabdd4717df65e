"""A user's table: `path`, and any of `gender`, `age`, `subject`, `split` and other columns."""

import os
import unicodedata
from pathlib import Path

from softbio.data.labels import (
    MISSING,
    parse_age,
    parse_gender,
    parse_split,
    plain_spelling,
)
from softbio.data.layouts import label_studio
from softbio.data.plain_labels import name_plain_labels
from softbio.data.samples import Dataset, Sample
from softbio.data.table import located, read_table

Spellings = dict[tuple[str, str], str]  # (column, plain spelling) -> how it was first written
PICKS = ("random", "chosen")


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


def read(path: Path, spellings: Spellings) -> Dataset:
    """Read a CSV, an Excel workbook or a Label Studio export. `spellings` is added to."""
    is_json = path.suffix.lower() == ".json"
    records = label_studio.read_json(path) if is_json else list(read_table(path))
    layout = "xlsx" if path.suffix.lower() == ".xlsx" else "csv"
    if is_json or label_studio.recognise(records):
        layout, records = "label-studio", label_studio.as_label_file(path, records)
    dataset = Dataset(layout, [])
    for _, record in records:
        for column, value in record.items():
            if column != "path" and value and value.lower() in MISSING:
                dataset.notes[f"{column} '{value}' read as no value"] += 1
                record[column] = ""
    if note := name_plain_labels(path, records):
        dataset.notes[note] += 1
    for line, record in records:
        with located(path, line):
            if not record["path"]:
                raise ValueError("the path is empty; fill it in or delete the row")
            image, exists = find_image(record.pop("path"), str(path.parent))
            sample = _sample(image, record, spellings)
        (dataset.samples if exists else dataset.missing).append(sample)
    return dataset


def _sample(image: str, record: dict[str, str], spellings: Spellings) -> Sample:
    gender, age = parse_gender(record.pop("gender", "")), parse_age(record.pop("age", ""))
    split = parse_split(record.pop("split", ""))
    picked = record.pop("picked").lower() if record.get("picked", "").lower() in PICKS else None
    columns = {
        column: spellings.setdefault((column, plain_spelling(value)), value)
        for column, value in record.items()
        if value
    }
    subject = columns.pop("subject", "none")
    return Sample(
        image, gender, age, None if subject.lower() == "none" else subject, split, columns, picked
    )
