"""`count`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import softbio
from softbio.cli import options
from softbio.core.errors import needs_extra
from softbio.core.files import PLOT_SUFFIXES, check_suffix


def count(
    source: Annotated[
        str, Argument(help="A video, a camera's index, a URL or a folder of photos.")
    ],
    every: Annotated[float, Option(help="Seconds in each window.")] = 60,
    output: options.Output = None,
    chart: Annotated[
        Path | None, Option(help="Also draw the totals, as a .png or .svg file.")
    ] = None,
    model: options.Model = None,
    detector: options.Detector = None,
    threads: options.Threads = None,
) -> None:
    """Write anonymous totals for each window of time."""
    from softbio.counting.count import COLUMNS
    from softbio.faces.rows import row_writer

    if chart:
        with needs_extra("report"):
            from softbio.counting.chart import write_chart
        check_suffix(chart, *PLOT_SUFFIXES)
    windows = softbio.count(
        source, softbio.Predictor(model, threads=threads, detector=detector), every=every
    )
    drawn, failed = [], False
    try:
        with closing(windows), row_writer(output, COLUMNS) as write:
            for window in windows:
                write(row := window.row())
                drawn += [row] if chart else []
                failed |= bool(window.unreadable)
    finally:
        if chart and drawn:
            write_chart(chart, drawn)
    raise Exit(failed)


COMMANDS = (count,)
