"""`train`, `suggest` and `reproduce`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Exit, Option

import softbio
from softbio.cli import options
from softbio.cli.console import print_table
from softbio.cli.scoring import print_scores
from softbio.core.errors import needs_extra

log = logging.getLogger(__name__)
_METHODS = "distill (default), supervised, self-ensemble, fixmatch, mixmatch, noisy-student, transfer or mimic."


def train(
    context: Context,
    data: options.Data,
    out: Annotated[Path, Option(help="The run's folder.")],
    unlabeled: Annotated[
        list[Path] | None, Option(help="A folder of images without labels.")
    ] = None,
    labels: Annotated[int | None, Option(help="Hide all but this many training labels.")] = None,
    task: Annotated[
        list[str] | None, Option(help="gender, age or a class column. Repeatable.")
    ] = None,
    method: Annotated[str | None, Option(help=_METHODS)] = None,
    backbone: Annotated[str | None, Option(help="A timm name, or paper-cnn.")] = None,
    size: Annotated[int | None, Option(help="The input's long side in pixels.")] = None,
    steps: Annotated[int | None, Option(help="Optimiser steps.")] = None,
    seed: Annotated[int | None, Option(help="For the split, the labels and the training.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    align: Annotated[
        bool, Option("--align", help="The images are photos: find and align a face.")
    ] = False,
    region: Annotated[
        str | None, Option(help="face, or eyes to cut them from aligned faces.")
    ] = None,
    init: Annotated[str | None, Option(help="Start from this model, such as 'default'.")] = None,
    batch: Annotated[int | None, Option(help="Images in a batch.")] = None,
    rate: Annotated[float | None, Option(help="Learning rate.")] = None,
    augment: Annotated[str | None, Option(help="none, shift, light, wild or paper.")] = None,
    pretrained: Annotated[
        bool, Option(help="Start a timm backbone from its published weights.")
    ] = True,
    teacher: Annotated[str | None, Option(help="For mimic: the model to learn from.")] = None,
    unfreeze: Annotated[
        int | None, Option(help="For transfer: top layers to train, as Keras counts.")
    ] = None,
    test_share: Annotated[
        float | None, Option(help="Held out if the data has no split; 0.2.")
    ] = None,
    calibration_share: Annotated[
        float | None, Option(help="Of the labels, to calibrate; 0.2.")
    ] = None,
    detector: options.Detector = None,
) -> None:
    """Train a small model from a few labels and many unlabelled images."""
    run = softbio.train(**context.params)
    if log.isEnabledFor(logging.INFO) and "scores" in run.metrics:
        print_scores(run.metrics["scores"])
    log.info("The model is %s (%.1f MB)", run.model, run.model.stat().st_size / 1e6)
    if run.metrics["unreadable"]:
        log.warning(
            "%s images could not be read; see %s", run.metrics["unreadable"], out / "skipped.csv"
        )
        raise Exit(1)


def suggest(
    run: Annotated[Path, Argument(help="A finished run.")],
    n: Annotated[int, Option("-n", help="How many images.")],
    output: Annotated[Path, Option(help="The label file to write.")],
) -> None:
    """List the images most worth labelling next."""
    softbio.suggest(run, n, output)
    log.info(
        "Fill in %s, using %s-sheet.jpg, then give it to train beside your other labels",
        output,
        output.stem,
    )


def reproduce(
    name: Annotated[str | None, Argument(help="An experiment. Leave it out to list them.")] = None,
    data: Annotated[Path | None, Option(help="The data set's root.")] = None,
    budget: Annotated[str, Option(help="cpu, or full for the paper's protocol.")] = "cpu",
    out: Annotated[Path, Option(help="A folder for the runs, table and plot.")] = Path(
        "runs/reproduce"
    ),
) -> None:
    """Rerun a table of one of the two papers."""
    if not name:
        with needs_extra("train"):
            from softbio.experiments.catalogue import EXPERIMENTS
        print_table(
            [("Name", "What", "Data"), *((n, e.title, e.data) for n, e in EXPERIMENTS.items())]
        )
    elif not data:
        raise BadParameter("an experiment needs --data")
    else:
        print(softbio.reproduce(name, data, budget=budget, out=out))
        log.info("The table and its plot are in %s", out)


COMMANDS = (train, suggest, reproduce)
