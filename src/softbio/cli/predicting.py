"""`demo` and `predict`."""

import logging
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import softbio
from softbio.cli import options
from softbio.cli.counting import LineOption, ZoneOption

log = logging.getLogger(__name__)


def demo(
    picture: Annotated[Path, Option(help="Where to write the copy.")] = Path("softbio-demo.jpg"),
) -> None:
    """Predict on a sample picture, and write a copy with the faces drawn."""
    from softbio.faces import rows
    from softbio.faces.demo import demo as run_demo

    result = run_demo(picture, softbio.Predictor())
    with rows.row_writer(None, rows.COLUMNS) as write:
        for row in result.rows():
            write(row)
    log.info("The sample's faces are averages of training photos, and show nobody.")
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
    line: LineOption = None,
    zone: ZoneOption = None,
    detector: options.Detector = None,
    min_score: options.MinScore = None,
    min_face: options.MinFace = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    ca_file: options.CaFile = None,
) -> None:
    """Write a row for each face."""
    from softbio.counting.places import choose_place
    from softbio.counting.stream import find_sources, results
    from softbio.faces import rows
    from softbio.media.sources import is_video

    predictor = softbio.Predictor(
        model,
        crops=crops,
        threads=threads,
        detector=detector,
        device=device,
        min_score=min_score,
        min_face=min_face,
    )
    inputs, failed = find_sources(sources), False
    header = rows.columns(predictor.model.info, any(map(is_video, inputs)))
    with (
        closing(results(inputs, predictor, annotate, choose_place(line, zone), ca_file)) as stream,
        rows.row_writer(output, header) as write,
    ):
        for result in stream:
            if result.error:
                log.warning("%s: %s", result.source, result.error)
                failed = True
            for row in result.rows():
                write(row)
    raise Exit(failed)


COMMANDS = (demo, predict)
