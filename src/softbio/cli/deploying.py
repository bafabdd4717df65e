"""`export` and `benchmark`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import softbio
from softbio.cli import options
from softbio.cli.console import print_table

log = logging.getLogger(__name__)


def export(
    run: Annotated[str, Argument(help="A run folder, an ONNX file or a bundled model's name.")],
    format: Annotated[str, Option(help="onnx, openvino or litert.")] = "onnx",
    int8: Annotated[bool, Option("--int8", help="Quantise to 8 bits.")] = False,
    data: Annotated[
        Path | None, Option(help="Real images to check on.", show_default="the run's")
    ] = None,
    crops: options.Crops = False,
    out: Annotated[
        Path | None, Option(help="The folder to write.", show_default="RUN/export")
    ] = None,
) -> None:
    """Convert a model for a device, and check it in that device's runtime."""
    exported = softbio.export(run, format, int8=int8, data=data, crops=crops, out=out)
    for task, check in exported.checks.items():
        log.info("%s: %s", task, check)
    print(exported.path)


def benchmark(
    model: Annotated[
        list[str] | None,
        Option(help="A model to time; repeatable.", show_default="the bundled ones"),
    ] = None,
    data: Annotated[Path | None, Option(help="Labelled images, to score each as well.")] = None,
    crops: options.Crops = False,
    plot: Annotated[Path | None, Option(help="With --data: accuracy against latency.")] = None,
    as_json: options.Json = False,
) -> None:
    """Measure size, latency and throughput on this device, in each installed runtime."""
    timings = softbio.benchmark(model, data=data, crops=crops, plot=plot)
    if as_json:
        print(json.dumps([asdict(timing) for timing in timings], indent=2))
        return
    table = [("Model", "Runtime", "MB", "ms, one thread", "A second, all cores", "Score")]
    for timing in timings:
        speed = f"{timing.milliseconds:.2f}", f"{timing.per_second:,.0f}"
        score = "" if timing.score is None else str(timing.score)
        table.append((timing.model, timing.runtime, f"{timing.megabytes:.1f}", *speed, score))
    print_table(table if data else [line[:-1] for line in table])


COMMANDS = (export, benchmark)
