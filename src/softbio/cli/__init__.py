"""Arguments, progress and messages. Each command imports what it needs only when it runs."""

import io
import logging
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

import softbio
from softbio.cli import counting, deploying, labelling, learning, predicting, scoring, serving
from softbio.cli.console import Messages, log_progress, show_progress
from softbio.core import progress
from softbio.core.errors import SoftbioError

app = typer.Typer(
    help="Apparent gender and age from face and eye images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, such as a camera's URL
)
for _module in (predicting, counting, serving, labelling, learning, scoring, deploying):
    for _command in _module.COMMANDS:
        app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"softbio {softbio.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def _set_up_process() -> None:
    """Settings of the whole process, which are a program's to make and never a library's."""
    # softbio spreads pictures over the cores itself, and says itself why a camera is down.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    # Pillow warns of bad tags, which do no harm, and of sizes that are within softbio's own limit.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a file in its code page
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # A stopped service closes its files as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def main() -> None:
    _set_up_process()
    log = logging.getLogger("softbio")
    log.handlers, log.propagate = [Messages()], False
    log.setLevel(logging.ERROR if int(os.environ.get("RANK", 0)) else logging.INFO)
    progress.display.set(show_progress if sys.stderr.isatty() else log_progress)
    try:
        app()
    except SoftbioError as error:
        log.error("%s", error)
        sys.exit(2)
    except OSError as error:
        log.error("%s%s", f"{error.filename}: " if error.filename else "", error.strerror or error)
        sys.exit(2)
