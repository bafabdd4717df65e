"""`evaluate`: score models, or other tools' predictions, on labelled images."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from softbio.core.errors import SoftbioError, needs_extra
from softbio.core.files import PathLike, check_suffix
from softbio.data.reading import Data, announce, as_list, read_dataset
from softbio.data.samples import Sample, column_names
from softbio.data.table import column_name
from softbio.evaluation.answers import Answers, read_answers, run_model
from softbio.evaluation.intervals import mean_interval, paired_p_value
from softbio.evaluation.metrics import Marked, mark, score
from softbio.evaluation.selection import run_split, seen_in_training, select
from softbio.faces.predictor import Predictor

log = logging.getLogger(__name__)
Paths = PathLike | Sequence[PathLike] | None


def evaluate(
    data: Data,
    model: Paths = None,
    *,
    crops: bool = False,
    split: str | None = None,
    by: str | Sequence[str] = (),
    predictions: Paths = None,
    report: PathLike | None = None,
    thumbnails: bool = False,
    detector: PathLike | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """The first model's scores by task. Any further models, with paired tests, are in "others"."""
    check_suffix(report, ".html", ".htm")
    if report:
        with needs_extra("report"):
            from softbio.evaluation.report import write_report
    names = as_list(model) or ([] if predictions else ["default"])
    predictors = [Predictor(n, crops=crops, detector=detector, threads=threads) for n in names]
    runs = [run_split(predictor.model.path) for predictor in predictors]
    dataset = read_dataset(data)
    announce(dataset)
    split, samples = select(dataset.samples, split, next(filter(None, runs), []))
    samples = [sample for sample in samples if sample.gender or sample.age or sample.columns]
    if not samples:
        raise SoftbioError("none of the images has a label to score against")
    columns, known = (
        list(map(column_name, as_list(by))),
        ["gender", "age", "subject", *column_names(samples)],
    )
    if unknown := [column for column in columns if column not in known]:
        raise SoftbioError(f"there is no column '{unknown[0]}'; choose from: {', '.join(known)}")

    root = os.path.abspath(data) if isinstance(data, str | os.PathLike) else ""
    root = os.path.dirname(root) if os.path.isfile(root) else root
    tables = [read_answers(Path(path), samples, root) for path in as_list(predictions)]
    every = [*(run_model(n, p, samples) for n, p in zip(names, predictors, strict=True)), *tables]
    marks = [_mark_all(samples, answers, crops) for answers in every]
    results: list[dict[str, Any]] = [
        {name: score(marked, samples, answers, columns) for name, marked in own.items()}
        | {"model": answers.name, "tasks": list(own)}
        for answers, own in zip(every, marks, strict=True)
    ]
    for result, run in zip(results, runs, strict=False):
        if run:
            result["seen_in_training"] = seen = seen_in_training(samples, run)
            if seen:
                log.warning(
                    "%s met %s of these images, or their subjects, in training, so its score is too good",
                    result["model"],
                    f"{seen:,}",
                )
    for result, own in zip(results[1:], marks[1:], strict=True):
        for name in own.keys() & marks[0].keys():
            result[name]["against_first"] = _compare(marks[0][name], own[name])

    for path, why in every[0].unreadable.items():
        log.warning("%s: %s", path, why)
    lost = [] if dataset.partial else [s.path for s in dataset.missing]
    summary = results[0] | {"split": split, "images": len(samples), "missing": lost}
    summary |= {"unreadable": every[0].unreadable} | (
        {"others": results[1:]} if results[1:] else {}
    )
    if report:
        write_report(Path(report), summary, samples, every, marks, thumbnails)
    return summary


def _mark_all(samples: Sequence[Sample], answers: Answers, crops: bool) -> dict[str, Marked]:
    marks = {t.name: marked for t in answers.probabilities if (marked := mark(t, samples, answers))}
    if not marks:
        tasks = " or ".join(task.name for task in answers.probabilities) or "gender or age"
        hint = "" if crops else "; if each image is already one face or eye region, add --crops"
        raise SoftbioError(
            f"no image has both a {tasks} label and an answer from {answers.name}{hint}"
        )
    return marks


def _compare(first: Marked, other: Marked) -> dict[str, Any] | None:
    """The other model's headline score minus the first's, on the samples that both answered."""
    _, own, theirs = np.intersect1d(first.rows, other.rows, return_indices=True)
    if not len(own):
        return None
    differences, subjects = other.values[theirs] * 1.0 - first.values[own], first.subjects[own]
    return {
        "n": len(own),
        "difference": float(differences.mean()),
        "difference_interval": mean_interval(differences, subjects),
        "p_value": paired_p_value(differences, subjects),
    }
