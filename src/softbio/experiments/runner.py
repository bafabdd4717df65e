"""`reproduce`: train each cell of an experiment that is not yet done, then report."""

import hashlib
import logging
import os
from pathlib import Path
from typing import Any

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.data.reading import read_dataset
from softbio.experiments.catalogue import EXPERIMENTS
from softbio.experiments.declaration import Cell, Fold
from softbio.experiments.tables import Outcome, write_results
from softbio.runs.folder import RunFolder
from softbio.training.methods import find_method
from softbio.training.run import train

log = logging.getLogger(__name__)
BUDGETS = ("cpu", "full")


def reproduce(
    name: str, data: PathLike, *, budget: str = "cpu", out: PathLike = "runs/reproduce"
) -> str:
    """Rerun a table of one of the two papers. Cells that are already trained are reused.

    Args:
        name: The experiment, such as "a-celeba". `softbio reproduce` lists them.
        data: The data set's root.
        budget: "cpu" shortens each cell to suit two cores; "full" is the paper's protocol.
        out: The folder for the runs, the table and its plot.

    Returns:
        The table, as Markdown.
    """
    if name not in EXPERIMENTS:
        raise SoftbioError(f"no experiment '{name}'; choose from: {', '.join(EXPERIMENTS)}")
    if budget not in BUDGETS:
        raise SoftbioError(f"no budget '{budget}'; choose from: {', '.join(BUDGETS)}")
    experiment, dataset, short = EXPERIMENTS[name], read_dataset(data), budget == "cpu"
    repeats = experiment.cpu_repeats if short else experiment.repeats
    folds = [experiment.protocol(dataset, repeat) for repeat in range(repeats)]
    outcomes = []
    for cell in experiment.cells:
        if short and cell.cpu is None:
            continue
        runs = []
        for fold in folds:
            options = cell_options(cell, fold, short)
            run = RunFolder(Path(out, "cells", cell_name(fold, options)))
            if not run.finished:
                log.info("%s, %s: training into %s", cell.row, cell.column, run)
                train(fold.dataset, out=run, resume=True, **options)
            runs.append(run)
        outcomes.append(Outcome(cell, runs))
    return write_results(
        Path(out, f"{name}-{dataset.layout}-{budget}"), experiment, folds, outcomes, short
    )


def cell_options(cell: Cell, fold: Fold, short: bool) -> dict[str, Any]:
    """The options for `train`. An epoch is a pass over the pool, or without one over the labels."""
    options = {
        "align": False,
        **fold.options,
        **cell.options,
        **(cell.cpu if short and cell.cpu else {}),
    }
    training = sum(sample.split in (None, "train") for sample in fold.dataset.samples)
    images = training * (1 - options.get("test_share", 0))
    if label_share := options.pop("label_share", None):
        options["labels"] = int(label_share * images)
    if (epochs := options.pop("epochs", None)) and "steps" not in options:
        recipe = find_method(options["method"]).default_recipe
        images = images if recipe.pool_batches else options.get("labels") or images
        each = options.get("batch", recipe.batch) * max(1, recipe.pool_batches)
        options["steps"] = round(epochs * images / each)
    return {key: value for key, value in options.items() if value is not None}


def cell_name(fold: Fold, options: dict[str, Any]) -> str:
    """Equal cells of different experiments share a name, and so a run."""
    samples = [(os.path.basename(s.path), s.gender, s.age, s.split) for s in fold.dataset.samples]
    digest = hashlib.sha256(repr((samples, sorted(options.items()))).encode()).hexdigest()
    return f"{fold.dataset.layout}-{options.get('method', 'distill')}-{digest[:10]}"
