"""UTKFace: labels in file names, as `age_gender_race_stamp`, where gender 0 is male."""

import os
import re

from softbio.data.samples import Dataset, Sample

_NAME = re.compile(r"(\d{1,3})_(?:(\d?)_)?(?:(\d?)_)?\d{14,}")
_GENDERS = {"0": "male", "1": "female"}
_GROUPS = {"0": "White", "1": "Black", "2": "Asian", "3": "Indian", "4": "Other"}


def recognise(images: list[str]) -> bool:
    spot_checks = images[:: len(images) // 100 + 1]
    return (
        sum(bool(_NAME.match(os.path.basename(path))) for path in spot_checks)
        > len(spot_checks) / 2
    )


def read(images: list[str]) -> Dataset:
    dataset = Dataset("utkface", [])
    seen = set()
    for path in images:
        name = os.path.basename(path)
        if name in seen:
            dataset.notes["left out: the same file name again in another folder"] += 1
            continue
        seen.add(name)
        if not (match := _NAME.match(name)):
            dataset.notes["unlabelled: the name holds no labels"] += 1
            dataset.samples.append(Sample(path))
            continue
        age, gender, group = match.groups()
        if group is None or gender not in _GENDERS:
            dataset.notes["gender unknown: the name lacks a field"] += 1
            gender = ""
        columns = {"race": _GROUPS[group]} if group in _GROUPS else {}
        dataset.samples.append(Sample(path, _GENDERS.get(gender), (int(age),) * 2, columns=columns))
    return dataset
