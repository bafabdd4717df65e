"""`evaluate`: score models, or other tools' predictions, on labelled images."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from softbio.core.errors import SoftbioError, needs_extra
from softbio.core.files import PathLike, check_suffix
from softbio.data.reading import Data, announce, as_list, read_dataset
from softbio.data.samples import Sample, column_names
from softbio.data.table import column_name
from softbio.evaluation.intervals import mean_interval, paired_p_value
from softbio.evaluation.metrics import Marked, mark, score
from softbio.evaluation.predictions import Predictions, read_predictions, run_model
from softbio.evaluation.results import Comparison, Evaluation, ModelScores
from softbio.evaluation.selection import seen_in_training, select, training_split
from softbio.faces.predictor import Predictor
from softbio.runs.split import SplitRecord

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
    device: str = "auto",
) -> Evaluation:
    """Score models, or other tools' predictions, on labelled images.

    Args:
        data: A label file, class folders or a public data set, or a list of these.
        model: A model's name, file or run folder, or a list of these to compare.
        crops: Each image is already one face or eye region.
        split: "test", "val", "train" or "all". By default the test split, if there is one.
        by: Columns whose groups are each scored too.
        predictions: CSV files of other tools' answers, scored like further models.
        report: An HTML file to write.
        thumbnails: Show the worst mistakes in the report.
        detector: A YuNet ONNX file, in place of the bundled detector.
        threads: How many cores to use; all by default.
        device: Where the models run, as for `Predictor`.

    Returns:
        The first model's scores under each task's name. Further models are under "others",
        each with a paired test against the first.
    """
    check_suffix(report, ".html", ".htm")
    if report:
        with needs_extra("report"):
            from softbio.evaluation.report import write_report
    names = as_list(model) or ([] if predictions else ["default"])
    predictors = [
        Predictor(n, crops=crops, detector=detector, threads=threads, device=device) for n in names
    ]
    runs = [training_split(predictor.model.path) for predictor in predictors]
    dataset = read_dataset(data)
    announce(dataset)
    split, samples = select(dataset.samples, split, next(filter(None, runs), []))
    samples = [sample for sample in samples if sample.gender or sample.age or sample.columns]
    if not samples:
        raise SoftbioError("none of the images has a label to score against")
    columns = _group_columns(by, samples)

    root = os.path.abspath(data) if isinstance(data, str | os.PathLike) else ""
    root = os.path.dirname(root) if os.path.isfile(root) else root
    # The files are read first, so that a fault in one does not waste a long run of the models.
    from_files = [read_predictions(Path(path), samples, root) for path in as_list(predictions)]
    from_models = [run_model(n, p, samples) for n, p in zip(names, predictors, strict=True)]
    outputs = from_models + from_files
    marks = [_mark_all(samples, output, crops) for output in outputs]
    results: list[ModelScores] = []
    for output, by_task in zip(outputs, marks, strict=True):
        scores = {name: score(marked, samples, output, columns) for name, marked in by_task.items()}
        if results:
            for name in by_task.keys() & marks[0].keys():
                scores[name]["against_first"] = _compare(marks[0][name], by_task[name])
        results.append(cast(ModelScores, {**scores, "model": output.name, "tasks": list(scores)}))
    for result, run in zip(results, runs, strict=False):
        _check_for_leaks(result, samples, run)

    for path, why in outputs[0].unreadable.items():
        log.warning("%s: %s", path, why)
    summary = cast(Evaluation, results[0])
    summary["split"], summary["images"] = split, len(samples)
    summary["missing"] = [] if dataset.partial else [sample.path for sample in dataset.missing]
    summary["unreadable"] = outputs[0].unreadable
    if results[1:]:
        summary["others"] = results[1:]
    if report:
        write_report(Path(report), summary, samples, outputs, marks, thumbnails)
    return summary


def _group_columns(by: str | Sequence[str], samples: Sequence[Sample]) -> list[str]:
    columns = [column_name(name) for name in as_list(by)]
    known = ["gender", "age", "subject", *column_names(samples)]
    if unknown := [column for column in columns if column not in known]:
        raise SoftbioError(f"there is no column '{unknown[0]}'; choose from: {', '.join(known)}")
    return columns


def _check_for_leaks(
    result: ModelScores, samples: Sequence[Sample], run: list[SplitRecord]
) -> None:
    if run:
        result["seen_in_training"] = seen = seen_in_training(samples, run)
        if seen:
            log.warning(
                "%s met %s of these images, or their subjects, in training, so its score is too good",
                result["model"],
                f"{seen:,}",
            )
    elif os.path.isfile(result["model"]):
        log.warning(
            "%s lies outside a run folder, so softbio cannot tell whether it was trained on these "
            "images; to check, give the run as another --model",
            result["model"],
        )


def _mark_all(samples: Sequence[Sample], output: Predictions, crops: bool) -> dict[str, Marked]:
    marks = {t.name: marked for t in output.probabilities if (marked := mark(t, samples, output))}
    if not marks:
        tasks = " or ".join(task.name for task in output.probabilities) or "gender or age"
        hint = "" if crops else "; if each image is already one face or eye region, add --crops"
        raise SoftbioError(
            f"no image has both a {tasks} label and an answer from {output.name}{hint}"
        )
    return marks


def _compare(first: Marked, other: Marked) -> Comparison | None:
    shared, in_first, in_other = np.intersect1d(first.indices, other.indices, return_indices=True)
    if not len(shared):
        return None
    differences = other.values[in_other].astype(float) - first.values[in_first]
    subjects = first.subjects[in_first]
    return {
        "n": len(shared),
        "difference": float(differences.mean()),
        "difference_interval": mean_interval(differences, subjects),
        "p_value": paired_p_value(differences, subjects),
    }
