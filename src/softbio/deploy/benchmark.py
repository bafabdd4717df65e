"""`benchmark`: size, latency and throughput on this device, in each runtime that it has."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from softbio.core.errors import SoftbioError, needs_extra
from softbio.core.files import PLOT_SUFFIXES, PathLike, atomic, check_suffix
from softbio.core.threads import cores, ordered_map
from softbio.data.reading import Data, as_list, read_dataset
from softbio.deploy.checking import Trial
from softbio.deploy.converters import CONVERTERS
from softbio.deploy.runtimes import SUFFIXES, installed, open_runtime
from softbio.evaluation.selection import run_split, select
from softbio.faces.detector import Detector
from softbio.runtime.model import Model
from softbio.runtime.sessions import BUNDLED
from softbio.runtime.timing import Runnable, latency, median_seconds


@dataclass(frozen=True)
class Timing:
    model: str
    runtime: str
    megabytes: float
    milliseconds: float  # for one face, or one picture, on one thread
    per_second: float  # on all cores
    score: float | None = None  # accuracy on the model's first task; for age, of its groups


def benchmark(
    model: PathLike | Sequence[PathLike] | None = None,
    *,
    data: Data | None = None,
    crops: bool = False,
    plot: PathLike | None = None,
) -> list[Timing]:
    """Time each model, the exports in its run folder, and the bundled detector."""
    if plot:
        if not data:
            raise SoftbioError("--plot shows accuracy against latency, so it needs --data")
        check_suffix(plot, *PLOT_SUFFIXES)
        with needs_extra("report"):
            import matplotlib  # noqa: F401 (named now, not after the timing)
    samples = read_dataset(data).samples if data else []
    timings = []
    for name in as_list(model) or BUNDLED:
        original = Model(name)
        trial = (
            Trial.cut(select(samples, None, run_split(original.path))[1], original.info, crops)
            if data
            else None
        )
        with tempfile.TemporaryDirectory() as scratch:
            timings += [
                _time(name, *variant, trial) for variant in _variants(original, Path(scratch))
            ]
    if plot:
        _plot(Path(plot), timings)
    detector, picture = Detector(), np.full((480, 640, 3), 128, np.uint8)
    seconds, began = median_seconds(lambda: detector(picture)), time.perf_counter()
    rate = len(list(ordered_map(detector, [picture] * 50 * cores(), cores()))) / (
        time.perf_counter() - began
    )
    return [
        *timings,
        Timing(
            "detector, 640×480", "onnx", detector.path.stat().st_size / 1e6, seconds * 1e3, rate
        ),
    ]


def _variants(model: Model, scratch: Path) -> Iterator[tuple[str, Path]]:
    yield "onnx", model.path
    for format, suffix in SUFFIXES.items():
        if not installed(format):
            continue
        plain, int8 = (
            model.path.parent / "export" / f"{model.path.stem}{end}{suffix}"
            for end in ("", "-int8")
        )
        if format != "onnx":
            if not plain.exists():
                plain = scratch / plain.name
                try:
                    CONVERTERS[format](model, plain, None)
                except SoftbioError:  # the runtime is here, but not its converter
                    continue
                plain.with_suffix(".json").write_text(model.info.to_json(), encoding="utf-8")
            yield format, plain
        if int8.exists():
            yield f"{format} int8", int8


def _time(name: str, runtime: str, path: Path, trial: Trial | None) -> Timing:
    models = [open_runtime(path) for _ in range(cores())]
    first, task = models[0], models[0].info.tasks[0]
    faces = np.zeros((8, first.info.crop.height, first.info.crop.width, 3), np.uint8)

    def rate(model: Runnable) -> float:
        return len(faces) / median_seconds(lambda: model(faces))

    size = (path.with_suffix(".bin") if path.suffix == ".xml" else path).stat().st_size
    accuracy, labels = trial.accuracy(task, trial.answers(first)) if trial else (0, 0)
    score = round(accuracy, 4) if labels else None
    return Timing(
        name,
        runtime,
        size / 1e6,
        latency(first) * 1e3,
        sum(ordered_map(rate, models, cores())),
        score,
    )


def _plot(path: Path, timings: Sequence[Timing]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for timing in timings:
        label = f"{timing.model}, {timing.runtime}".replace("$", r"\$")
        axes.plot(timing.milliseconds, 100 * (timing.score or np.nan), "o", label=label)
    axes.set(xlabel="ms for one face, one thread", ylabel="accuracy (%)", xlim=(0, None))
    figure.legend(loc="outside right center", frameon=False)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)
