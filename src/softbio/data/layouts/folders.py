"""Class folders, perhaps inside `train`, `val` and `test` folders. Loose images are unlabelled."""

import os
from pathlib import Path

from softbio.core.tasks import AgeRange
from softbio.data.labels import MISSING, folder_gender, folder_split, parse_age
from softbio.data.samples import Dataset, Sample


def read(root: Path, images: list[str]) -> Dataset:
    places = [_place(path[len(str(root)) + 1 :]) for path in images]
    names = {name for _, name in places if name}
    genders = {name: folder_gender(name) for name in names}
    ages = _ages(names)
    dataset = Dataset("folders", [])
    for path, (split, name) in zip(images, places, strict=True):
        gender, age = genders.get(name), ages.get(name)
        columns = {"class": name} if name and not gender and not age else {}
        dataset.samples.append(Sample(path, gender, age, split=split, columns=columns))
        if columns and any(genders.values()):
            dataset.notes[f"in '{name}', which names no gender, so without a gender label"] += 1
    return dataset


def _place(relative: str) -> tuple[str | None, str]:
    """The split and the class that an image's folders give it."""
    folders = relative.split(os.sep)[:-1]
    split = next(filter(None, map(folder_split, folders)), None)
    others = [name for name in folders if not folder_split(name)]
    name = next(filter(folder_gender, others), others[0] if others else "")
    return split, "" if name.lower() in MISSING else name


def _ages(names: set[str]) -> dict[str, AgeRange]:
    """Folders named 20-29 or 35 hold ages. Folders named 0, 1, 2 hold numbered classes."""
    try:
        ages = {name: age for name in names if (age := parse_age(name))}
    except ValueError:
        return {}
    numbered = all(low == high <= len(names) < 20 for low, high in ages.values())
    return {} if numbered else ages
