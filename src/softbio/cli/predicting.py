"""`demo`, `predict` and `count`."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import softbio
from softbio.cli import options
from softbio.core.errors import needs_extra
from softbio.core.files import PLOT_SUFFIXES, check_suffix

log = logging.getLogger(__name__)


def demo(
    picture: Annotated[Path, Option(help="Where to write it.")] = Path("softbio-demo.jpg"),
) -> None:
    """Predict on a sample portrait and write a picture."""
    from softbio.faces import rows
    from softbio.faces.demo import demo as run_demo

    result = run_demo(picture, softbio.Predictor())
    with rows.row_writer(None, rows.COLUMNS) as write:
        for row in rows.rows(result):
            write(row)
    log.info("Wrote %s. Next, try: softbio predict YOUR_PHOTOS/", picture)


def predict(
    sources: Annotated[
        list[str], Argument(help="Photos, videos, folders, globs, a camera's index or a URL.")
    ],
    model: options.Model = None,
    crops: options.Crops = False,
    output: options.Output = None,
    annotate: Annotated[
        Path | None, Option(help="A folder for copies with the faces drawn.")
    ] = None,
    detector: options.Detector = None,
    threads: options.Threads = None,
) -> None:
    """Write a row for each face."""
    from softbio.faces import rows
    from softbio.media.sources import is_video
    from softbio.tracking.stream import find_sources, results

    predictor = softbio.Predictor(model, crops=crops, threads=threads, detector=detector)
    found, failed = find_sources(sources), False
    header = rows.columns(predictor.model.info, any(map(is_video, found)))
    with (
        closing(results(found, predictor, annotate)) as stream,
        rows.row_writer(output, header) as write,
    ):
        for result in stream:
            if result.error:
                log.warning("%s: %s", result.source, result.error)
                failed = True
            for row in rows.rows(result):
                write(row)
    raise Exit(failed)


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
