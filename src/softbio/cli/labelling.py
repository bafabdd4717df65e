"""`label` and `suggest`."""

import logging
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import softbio
from softbio.core.errors import needs_extra

log = logging.getLogger(__name__)


def label(
    folder: Annotated[Path, Argument(help="The images to label.")],
    task: Annotated[
        str | None, Option(help="gender, age or a name of yours. Without it, the page asks.")
    ] = None,
    classes: Annotated[str, Option(help="Your task's classes, as A,B.", show_default=False)] = "",
    output: Annotated[Path, Option(help="The label file, new or to add to.")] = Path("labels.csv"),
    host: Annotated[str, Option(help="Any but this machine needs $SOFTBIO_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8001,
) -> None:
    """Label a folder of images in the browser, and train a model on them."""
    with needs_extra("label"):
        from softbio.server.labelling import create_label_app
        from softbio.server.web import TOKEN_VARIABLE, run_app

        if not find_spec("timm"):  # it is imported later, behind the page
            raise ModuleNotFoundError(name="timm")
    names = classes.split(",") if classes else []
    token = os.environ.get(TOKEN_VARIABLE) or None
    run_app(create_label_app(folder, output, task, names, token=token), host, port)


def suggest(
    run: Annotated[Path, Argument(help="A finished run, or a plain folder of images.")],
    n: Annotated[int, Option("-n", help="How many images.")],
    output: Annotated[Path, Option(help="The label file to write: .csv or .xlsx.")],
    labels: Annotated[
        list[Path] | None, Option(help="For a folder: a label file filled in earlier. Repeatable.")
    ] = None,
    task: Annotated[
        list[str] | None, Option(help="For a folder: the column to fill in. Repeatable.")
    ] = None,
) -> None:
    """List the images most worth labelling next."""
    softbio.suggest(run, n, output, labels=labels, task=task)
    log.info(
        "Fill in %s, using %s-sheet.jpg, then give it to train beside your other labels",
        output,
        output.stem,
    )


COMMANDS = (label, suggest)
