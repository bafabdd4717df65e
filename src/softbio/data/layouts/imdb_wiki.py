"""IMDB-WIKI: `wiki.mat` or `imdb.mat` beside the image folders. Gender 0 is female."""

import datetime
import math
from pathlib import Path

from softbio.core.errors import SoftbioError, first_line, needs_extra
from softbio.core.tasks import MAX_AGE, AgeRange
from softbio.data.samples import Dataset, Sample

MARKER = "[iw][mi][dk][bi].mat"
_FIELDS = ("full_path", "dob", "photo_taken", "gender", "face_score", "second_face_score")
_MATLAB_DAYS = 366  # Matlab counts days from the year 0, Python from the year 1


def read(files: list[Path], images: list[str]) -> Dataset:
    with needs_extra("train"):
        from scipy.io import loadmat

    dataset = Dataset("imdb-wiki", [], partial=True)
    present = set(images)
    for file in files:
        try:
            table = loadmat(file, simplify_cells=True)[file.stem]
            records = list(zip(*(table[name] for name in _FIELDS), strict=True))
        except Exception as error:  # SciPy raises many types for a damaged file
            raise SoftbioError(
                f"{file} is not an IMDB-WIKI label file: {first_line(error)}"
            ) from error
        names = table.get("name", [""] * len(records))
        for (path, born, taken, gender, score, second), name in zip(records, names, strict=True):
            if not math.isfinite(score):
                dataset.notes["left out: no face"] += 1
            elif not math.isnan(second):
                dataset.notes["left out: a second face, so the label may be either's"] += 1
            else:
                sample = Sample(
                    str(file.parent / path),
                    {0: "female", 1: "male"}.get(gender),
                    _age(int(born), int(taken)),
                    subject=name if isinstance(name, str) and name else None,
                )
                dataset.notes["no gender: it is NaN"] += not sample.gender
                dataset.notes[f"no age: it is below 0 or above {MAX_AGE}"] += not sample.age
                (dataset.samples if sample.path in present else dataset.missing).append(sample)
    return dataset


def _age(born: int, taken: int) -> AgeRange | None:
    """Only the photo's year is known, so it is taken to be from 1 July."""
    if not 0 < born - _MATLAB_DAYS <= datetime.date.max.toordinal():
        return None
    birthday = datetime.date.fromordinal(born - _MATLAB_DAYS)
    age = taken - birthday.year - (birthday.month >= 7)
    return (age, age) if 0 <= age <= MAX_AGE else None
