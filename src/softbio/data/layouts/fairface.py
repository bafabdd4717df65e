"""FairFace: `fairface_label_train.csv` and `fairface_label_val.csv` beside the image folders."""

import re
from pathlib import Path

from softbio.data.labels import parse_age, parse_gender
from softbio.data.samples import Dataset, Sample
from softbio.data.table import located, read_table

MARKER = "fairface_label_*.csv"
# FairFace has nine age bands, so a date that a spreadsheet made of one can be read back.
_DATES = {r"0?3-sep|0?9-mar|sep-0?3|mar-0?9": "3-9", r"o[ck]t-19|19-o[ck]t": "10-19"}


def read(root: Path, files: list[Path], images: list[str]) -> Dataset:
    dataset = Dataset("fairface", [], partial=True)
    # The images are released in two paddings; sorting lets the tight one, 0.25, win.
    ordered = sorted(images, key=lambda path: "margin025" in path)
    paths = {"/".join(path.replace("\\", "/").rsplit("/", 2)[1:]): path for path in ordered}
    for file in files:
        split = "val" if "val" in file.stem else "train"
        for line, row in read_table(file, required=("age", "gender")):
            age = row["age"]
            if not age.replace("-", "").isdigit():
                for pattern, band in _DATES.items():
                    if re.fullmatch(pattern, age.lower()):
                        dataset.notes[f"age {age} read as {band}"] += 1
                        age = band
            name = row["path"].replace("\\", "/")
            with located(file, line):
                sample = Sample(
                    paths.get(name, f"{root}/{name}"),
                    parse_gender(row["gender"]),
                    parse_age(age),
                    split=split,
                    columns={"race": row["race"]} if row.get("race") else {},
                )
            (dataset.samples if name in paths else dataset.missing).append(sample)
    return dataset
