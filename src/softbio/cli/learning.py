"""`train` and `reproduce`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Context, Exit, Option

import softbio
from softbio.cli import options
from softbio.cli.console import print_table
from softbio.cli.scoring import print_scores
from softbio.core.errors import needs_extra

log = logging.getLogger(__name__)
_METHODS = (
    "distill, supervised, self-ensemble, fixmatch, mixmatch, noisy-student, transfer or mimic."
)


def _option(help: str, default: str) -> Any:
    """None stands for "not given", so that `--resume` can tell; the help names the real default."""
    return Option(help=help, show_default=default)


def train(
    context: Context,
    data: options.Data,
    out: Annotated[Path, Option(help="The run's folder.")],
    unlabeled: Annotated[
        list[Path] | None, Option(help="A folder of images without labels. Repeatable.")
    ] = None,
    task: Annotated[
        list[str] | None, _option("gender, age or a class column. Repeatable.", "as labelled")
    ] = None,
    labels: Annotated[int | None, _option("Hide all but this many training labels.", "all")] = None,
    method: Annotated[str | None, _option(_METHODS, "distill")] = None,
    hyperparameters: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A hyperparameter of the method. Repeatable."),
    ] = None,
    backbone: Annotated[str | None, _option("A timm name, or paper-cnn.", "the method's")] = None,
    pretrained: Annotated[
        bool | None, _option("Start the backbone from its published weights.", "pretrained")
    ] = None,
    init: Annotated[str | None, Option(help="Start from this model, such as 'default'.")] = None,
    size: Annotated[int | None, _option("The input's long side in pixels.", "up to 128")] = None,
    steps: Annotated[int | None, _option("Optimiser steps.", "grow with the images")] = None,
    batch: Annotated[int | None, _option("Images in a batch.", "the method's")] = None,
    rate: Annotated[float | None, _option("Learning rate.", "the method's")] = None,
    augment: Annotated[
        str | None, _option("none, shift, light, wild or paper.", "the method's")
    ] = None,
    seed: Annotated[int | None, _option("For the split, the labels and the training.", "0")] = None,
    align: Annotated[
        bool | None, _option("Find and align a face in each image.", "if they are photos")
    ] = None,
    region: Annotated[
        str | None, _option("face, or eyes to cut them from aligned faces.", "face")
    ] = None,
    detector: options.Detector = None,
    teacher: Annotated[str | None, Option(help="For mimic: the model to learn from.")] = None,
    unfreeze: Annotated[
        int | None, _option("For transfer: top layers to train, as Keras counts.", "about half")
    ] = None,
    test_share: Annotated[
        float | None, _option("Held out if the data has no split.", "0.2")
    ] = None,
    calibration_share: Annotated[
        float | None, _option("Of the labels, to calibrate.", "0.2; 0 for distill with few")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda or mps.")] = "auto",
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
) -> None:
    """Train a small model from a few labels and many unlabelled images."""
    pairs = (item.partition("=") for item in hyperparameters or ())
    chosen = {name.strip().replace("-", "_"): value for name, _, value in pairs}
    keywords: dict[str, Any] = context.params | {"hyperparameters": chosen}
    with _long_training("run the same command with --resume"):
        run = softbio.train(**keywords)
    if log.isEnabledFor(logging.INFO) and "scores" in run.metrics:
        print_scores(run.metrics["scores"])
    log.info("The model is %s (%.1f MB)", run.model, run.model.stat().st_size / 1e6)
    if run.metrics["unreadable"]:
        log.warning(
            "%s images could not be read; see %s", run.metrics["unreadable"], out / "skipped.csv"
        )
        raise Exit(1)


@contextmanager
def _long_training(how_to_resume: str) -> Iterator[None]:
    """A command owns its process, so it may tune the allocator, as a library call may not."""
    from softbio.training.engine.memory import keep_freed_memory

    keep_freed_memory()
    try:
        yield
    except KeyboardInterrupt:
        log.warning("stopped; to go on from here, %s", how_to_resume)
        raise Exit(130) from None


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
        with _long_training("run the same command again"):
            print(softbio.reproduce(name, data, budget=budget, out=out))
        log.info("The table and its plot are in %s", out)


COMMANDS = (train, reproduce)
