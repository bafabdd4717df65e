"""Adience: five subject-disjoint folds. Fold 0 is the test split unless a caller picks another."""

import os
from pathlib import Path

from softbio.core.tasks import ADIENCE_GROUPS, AgeRange, band_name
from softbio.data.labels import parse_age, parse_gender
from softbio.data.samples import Dataset, Sample
from softbio.data.table import located, read_table

MARKER = "fold_[0-9]_data.txt"
_TYPOS = {"(25, 23)": "(25, 32)"}
_COLUMNS = ("user_id", "face_id", "age", "gender")


def age_group(age: AgeRange | None) -> str | None:
    """The one Adience group that holds `age`; None for an age in a gap or across two groups."""
    groups = (g for g in ADIENCE_GROUPS if age and g[0] <= age[0] and min(age[1], 100) <= g[1])
    return next(map(band_name, groups), None)


def read(root: Path, files: list[Path], images: list[str]) -> Dataset:
    dataset = Dataset("adience", [], partial=True)
    paths = {os.path.basename(path): path for path in images}
    seen = set()
    for file in files:
        fold = file.name.split("_")[1]
        for line, row in read_table(file, ("original_image",), _COLUMNS):
            ending = f"{row['face_id']}.{row['original_image']}"
            if (row["user_id"], ending) in seen:
                dataset.notes["left out: a repeated row"] += 1
                continue
            seen.add((row["user_id"], ending))
            with located(file, line):
                age = parse_age(_TYPOS.get(row["age"], row["age"]))
                gender = parse_gender(row["gender"])
            group = age_group(age)
            dataset.notes.update(_notes(row["age"], age, group, gender))
            coarse = f"coarse_tilt_aligned_face.{ending}"
            path = paths.get(f"landmark_aligned_face.{ending}") or paths.get(coarse)
            sample = Sample(
                path or f"{root}/faces/{row['user_id']}/{coarse}",
                gender,
                age,
                subject=row["face_id"],
                split="test" if fold == "0" else "train",
                columns={"fold": fold} | ({"age_group": group} if group else {}),
            )
            (dataset.samples if path else dataset.missing).append(sample)
    return dataset


def _notes(written: str, age: AgeRange | None, group: str | None, gender: str | None) -> list[str]:
    notes = [] if gender else ["no gender: it is 'u' or empty"]
    if not age:
        notes.append("no age: it is 'None'")
    elif not group:
        notes.append("no age group: the age is between two groups or spans them")
    elif written in _TYPOS or group != band_name(age):
        shown = "an exact age" if age[0] == age[1] else f"age {written}"
        notes.append(f"{shown} mapped to group {group}")
    return notes
