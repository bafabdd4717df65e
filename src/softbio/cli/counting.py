"""`count` and `chart`."""

import logging
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import softbio
from softbio.cli import options
from softbio.core.errors import needs_extra
from softbio.core.files import PLOT_SUFFIXES, check_suffix

log = logging.getLogger(__name__)

LineOption = Annotated[
    str | None,
    Option(
        metavar="X1,Y1,X2,Y2",
        help="A line to count crossings of, in fractions of the frame. "
        "With 0.5,0,0.5,1, 'in' is from left to right.",
    ),
]
ZoneOption = Annotated[
    str | None,
    Option(metavar="X,Y,X,Y,X,Y...", help="A zone to count entries into: its corners, likewise."),
]


def count(
    sources: Annotated[
        list[str],
        Argument(help="Videos, cameras' indices, URLs, and folders of recordings or photos."),
    ],
    every: Annotated[float, Option(help="Seconds in each window.")] = 60,
    line: LineOption = None,
    zone: ZoneOption = None,
    output: options.Output = None,
    chart: Annotated[
        Path | None, Option(help="Also draw this count's totals, as a .png or .svg file.")
    ] = None,
    model: options.Model = None,
    device: options.Device = "auto",
    min_score: options.MinScore = None,
    min_face: options.MinFace = 0,
    detector: options.Detector = None,
    threads: options.Threads = None,
    ca_file: options.CaFile = None,
) -> None:
    """Write anonymous totals for each window of time."""
    from softbio.counting.periods import SavedRow
    from softbio.counting.rows import columns
    from softbio.counting.totals_file import TotalsFile
    from softbio.faces.rows import row_writer

    if chart:
        with needs_extra("report"):
            from softbio.counting.chart import write_chart
        check_suffix(chart, *PLOT_SUFFIXES)
    predictor = softbio.Predictor(
        model,
        threads=threads,
        detector=detector,
        device=device,
        min_score=min_score,
        min_face=min_face,
    )
    windows = softbio.count(sources, predictor, every=every, line=line, zone=zone, ca_file=ca_file)
    header = columns(line is not None, zone is not None)
    drawn, failed = [], False
    try:
        with closing(windows), ExitStack() as stack:
            file = TotalsFile(output, header) if output else None
            write = None if file else stack.enter_context(row_writer(None, header))
            for window in windows:
                if file:
                    file.add(window)
                elif write:
                    write(window.row())
                    sys.stdout.flush()  # the next row may be an hour away
                if chart:
                    drawn.append(SavedRow.parse(window.row()))
                failed |= bool(window.unreadable)
    finally:
        if chart and drawn:
            write_chart(chart, drawn)
    raise Exit(failed)


def chart(
    totals: Annotated[Path, Argument(help="A .csv or .jsonl file that count wrote.")],
    by: Annotated[
        str | None,
        Option(metavar="hour|day", help="What a bar stands for.", show_default="what fits"),
    ] = None,
    output: Annotated[
        Path | None, Option(help="A .png, .svg or .pdf file.", show_default="a PNG beside TOTALS")
    ] = None,
) -> None:
    """Draw saved totals by hour or day."""
    log.info("Wrote %s", softbio.chart(totals, output, by=by))


COMMANDS = (count, chart)
