"""`reproduce`: train each cell of an experiment that is not yet done, then report."""

import hashlib
import json
import logging
import os
from pathlib import Path
from typing import Any

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.data.reading import read_dataset
from softbio.experiments.catalogue import EXPERIMENTS
from softbio.experiments.declaration import Cell, Trial
from softbio.experiments.tables import Outcome, write_results
from softbio.training.methods import find_method
from softbio.training.run import METRICS, train

log = logging.getLogger(__name__)
BUDGETS = ("cpu", "full")


def reproduce(
    name: str, data: PathLike, *, budget: str = "cpu", out: PathLike = "runs/reproduce"
) -> str:
    """Write the experiment's table and plot into `out`, and return the table as Markdown."""
    if name not in EXPERIMENTS:
        raise SoftbioError(f"no experiment '{name}'; choose from: {', '.join(EXPERIMENTS)}")
    if budget not in BUDGETS:
        raise SoftbioError(f"no budget '{budget}'; choose from: {', '.join(BUDGETS)}")
    experiment, dataset, short = EXPERIMENTS[name], read_dataset(data), budget == "cpu"
    repeats = experiment.cpu_repeats if short else experiment.repeats
    trials = [experiment.protocol(dataset, repeat) for repeat in range(repeats)]
    outcomes = []
    for cell in experiment.cells:
        if short and cell.cpu is None:
            continue
        runs = []
        for trial in trials:
            options = cell_options(cell, trial, short)
            folder = Path(out, "cells", cell_name(trial, options))
            if not (folder / METRICS).exists():
                log.info("%s, %s: training into %s", cell.row, cell.column, folder)
                train(trial.dataset, out=folder, resume=True, **options)
            runs.append((folder, json.loads((folder / METRICS).read_text(encoding="utf-8"))))
        outcomes.append(Outcome(cell, runs))
    return write_results(
        Path(out, f"{name}-{dataset.layout}-{budget}"), experiment, trials, outcomes, short
    )


def cell_options(cell: Cell, trial: Trial, short: bool) -> dict[str, Any]:
    """The options for `train`. An epoch is a pass over the pool, or without one over the labels."""
    options = {**trial.options, **cell.options, **(cell.cpu if short and cell.cpu else {})}
    if (epochs := options.pop("epochs", None)) and "steps" not in options:
        recipe, samples = find_method(options["method"]).recipe, trial.dataset.samples
        images = sum(s.split in (None, "train") for s in samples) * (
            1 - options.get("test_share", 0)
        )
        images = images if recipe.unlabelled else options.get("labels") or images
        each = options.get("batch", recipe.batch) * max(1, recipe.unlabelled)
        options["steps"] = round(epochs * images / each)
    return {key: value for key, value in options.items() if value is not None}


def cell_name(trial: Trial, options: dict[str, Any]) -> str:
    """Equal cells of different experiments share a name, and so a run."""
    samples = [(os.path.basename(s.path), s.gender, s.age, s.split) for s in trial.dataset.samples]
    digest = hashlib.sha256(repr((samples, sorted(options.items()))).encode()).hexdigest()
    return f"{trial.dataset.layout}-{options.get('method', 'distill')}-{digest[:10]}"
