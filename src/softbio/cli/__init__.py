"""Arguments, progress and messages. Each command imports what it needs only when it runs."""

import logging
import os
import signal
import sys

import typer

from softbio.cli import counting, deploying, learning, predicting, scoring, serving
from softbio.cli.console import Messages, show_progress
from softbio.core import progress
from softbio.core.errors import SoftbioError

app = typer.Typer(
    help="Apparent gender and age from face and eye images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, such as a camera's URL
)
for _module in (predicting, counting, serving, learning, scoring, deploying):
    for _command in _module.COMMANDS:
        app.command()(_command)


def main() -> None:
    log = logging.getLogger("softbio")
    log.handlers, log.propagate = [Messages()], False
    log.setLevel(logging.ERROR if int(os.environ.get("RANK", 0)) else logging.INFO)
    if sys.stderr.isatty():
        progress.display.set(show_progress)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(
        signal.SIGTERM, signal.default_int_handler
    )  # so a stopped service closes its files
    try:
        app()
    except SoftbioError as error:
        log.error("%s", error)
        sys.exit(2)
    except OSError as error:
        log.error("%s%s", f"{error.filename}: " if error.filename else "", error.strerror or error)
        sys.exit(2)
