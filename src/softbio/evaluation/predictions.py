"""One model's answers for a list of samples: from running it, or from another tool's CSV."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.core.progress import track
from softbio.core.tasks import AGE, GENDER, YEARS, Task, years_within
from softbio.data.labels import UNKNOWN, parse_age, parse_gender
from softbio.data.layouts.label_file import find_image
from softbio.data.samples import Sample
from softbio.data.table import located, read_table
from softbio.faces.predictor import Predictor
from softbio.runtime.model import ModelInfo


@dataclass(frozen=True)
class Predictions:
    """One model's output for each sample, in the samples' order."""

    name: str
    probabilities: dict[Task, np.ndarray]  # [samples, classes]; NaN where there is no answer
    ages: np.ndarray  # [samples]
    sizes: np.ndarray  # [samples]: the face's height in pixels
    unsure_below: float = ModelInfo.unsure_below
    graded: bool = True  # the probabilities are more than one and zero
    age_intervals: np.ndarray | None = None  # [samples, 2]: the lowest and highest year
    unreadable: dict[str, str] = field(default_factory=dict)


def _blank(tasks: Sequence[Task], count: int) -> dict[Task, np.ndarray]:
    return {task: np.full((count, len(task.classes)), np.nan, np.float32) for task in tasks}


def run_model(name: str, predictor: Predictor, samples: Sequence[Sample]) -> Predictions:
    """Answer for each sample's main face."""
    info = predictor.model.info
    probabilities, sizes = _blank(info.tasks, len(samples)), np.full(len(samples), np.nan)
    intervals, unreadable = np.full((len(samples), 2), np.nan), {}
    results = predictor.predict_many((sample.path for sample in samples), main_face=True)
    for index, result in enumerate(track(results, f"Scoring {name}", len(samples))):
        if result.error:
            unreadable[result.source] = result.error
        for face in result.faces:
            sizes[index] = face.box[3]
            intervals[index] = face.age_low, face.age_high
            for task in info.tasks:
                probabilities[task][index] = face.probabilities[task.name]
    ages = probabilities[AGE] @ YEARS if AGE in probabilities else np.full(len(samples), np.nan)
    return Predictions(
        name,
        probabilities,
        ages,
        sizes,
        info.unsure_below,
        age_intervals=intervals,
        unreadable=unreadable,
    )


def read_predictions(path: Path, samples: Sequence[Sample], root: str) -> Predictions:
    """A CSV with `path` and any of `gender`, `p_female` and `age`. The largest face counts."""
    wanted = {sample.path for sample in samples}
    best: dict[str, tuple[float, float, np.ndarray | None, float]] = {}
    for line, row in read_table(path):
        image, _ = find_image(row["path"], str(path.absolute().parent), root, os.getcwd())
        with located(path, line):
            answer = (_number(row, "height", 10**6), *_gender_and_age(row))
        if image in wanted and (image not in best or answer[0] > best[image][0]):
            best[image] = answer
    if not best:
        raise SoftbioError(f"no path in {path} is an image being scored, such as {samples[0].path}")
    probabilities = _blank((GENDER, AGE), len(samples))
    ages, sizes = np.full((2, len(samples)), np.nan)
    for index, sample in enumerate(samples):
        if sample.path in best:
            sizes[index], p_female, years, ages[index] = best[sample.path]
            probabilities[GENDER][index] = p_female, 1 - p_female
            probabilities[AGE][index] = np.nan if years is None else years
    graded = bool((probabilities[GENDER] % 1 > 0).any())
    given = {task: p for task, p in probabilities.items() if not np.isnan(p).all()}
    return Predictions(path.name, given, ages, sizes, graded=graded)


def _gender_and_age(row: dict[str, str]) -> tuple[float, np.ndarray | None, float]:
    p_female = _number(row, "p_female", 1)
    if np.isnan(p_female) and (gender := parse_gender(row.get("gender", ""))):
        p_female = float(gender == "female")
    if not (age := parse_age(row.get("age", ""))):
        return p_female, None, np.nan
    years = years_within(age)
    decimal = age[0] == age[1] and row["age"][-1].isdigit() and not set("-–") & set(row["age"])
    return p_female, years, _number(row, "age", 131) if decimal else float(years @ YEARS)


def _number(row: dict[str, str], column: str, most: float) -> float:
    text = row.get(column, "")
    if text.lower() in UNKNOWN:
        return np.nan
    try:
        value = float(text.replace(",", ".").removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        value = np.nan
    if not 0 <= value <= most:
        raise ValueError(f"{column} {text!r} is not a number from 0 to {most}")
    return value
