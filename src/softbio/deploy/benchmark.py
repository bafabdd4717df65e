"""`benchmark`: size, latency and throughput on this device, in each runtime that it has."""

import contextlib
import importlib.util
import os
import random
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
from softbio.deploy.checking import CheckSet
from softbio.deploy.converters import FORMATS, convert
from softbio.evaluation.selection import select, training_split
from softbio.faces.detector import Detector
from softbio.runtime.model import BATCH, Model
from softbio.runtime.names import BUNDLED, bundled_file
from softbio.runtime.sidecar import export_files, sidecar_of
from softbio.runtime.timing import latency, median_seconds


@dataclass(frozen=True)
class Timing:
    """One model's speed in one runtime.

    Attributes:
        model: The model, as it was named.
        runtime: The runtime or device, with `int8` for such an export.
        megabytes: The size of its files.
        milliseconds: The time for one face, or the detector's for one picture, on one thread.
        per_second: Faces or pictures a second, on all cores.
        score: With `data`, accuracy on the model's first task; for age, of its groups.
    """

    model: str
    runtime: str
    megabytes: float
    milliseconds: float
    per_second: float
    score: float | None = None


def benchmark(
    model: PathLike | Sequence[PathLike] | None = None,
    *,
    data: Data | None = None,
    crops: bool = False,
    plot: PathLike | None = None,
) -> list[Timing]:
    """Time models in every runtime and on every device that this machine has.

    Args:
        model: One model or several. By default, the bundled ones.
        data: Labelled images, to score each as well.
        crops: Each image in `data` is already one face or eye region.
        plot: With `data`, a `.png`, `.svg` or `.pdf` file for accuracy against latency.

    Returns:
        A timing for each model in each runtime, and for the int8 exports in its run folder. The
        bundled detector's comes last.
    """
    if plot:
        if not data:
            raise SoftbioError("--plot shows accuracy against latency, so it needs --data")
        check_suffix(plot, *PLOT_SUFFIXES)
        with needs_extra("report"):
            import matplotlib  # noqa: F401 (named now, not after the timing)
    samples = read_dataset(data).samples if data else []
    models = {os.fspath(name): Model(name) for name in as_list(model)}
    timings = []
    for name, original in (models or {n: Model(bundled_file(n)) for n in BUNDLED}).items():
        check_set = None
        if data:
            _, scored = select(samples, None, training_split(original.path))
            shuffled = random.Random(0).sample(scored, len(scored))
            check_set = CheckSet.cut(shuffled, original.info, crops)
        with tempfile.TemporaryDirectory() as scratch:
            for runtime, variant in _variants(original, Path(scratch)):
                timings.append(_time_model(name, runtime, variant, check_set))
    if plot:
        _plot(Path(plot), timings)
    return [*timings, _time_detector()]


def _variants(model: Model, scratch: Path) -> Iterator[tuple[str, Model]]:
    """The model in each runtime that can take it here."""
    for name, format in FORMATS.items():
        if name != "onnx" and model.path.suffix == format.suffix:
            yield name, model  # an export has only its own
            return
    yield "onnx", model
    for device in ("cuda", "coreml", "openvino"):
        with contextlib.suppress(SoftbioError):  # this machine does not have it
            yield device, Model(model.path, device=device)
    exports = model.path.parent / "export"
    installed = {n: f for n, f in FORMATS.items() if importlib.util.find_spec(f.runtime_module)}
    if "litert" in installed:
        path = exports / f"{model.path.stem}.tflite"
        with contextlib.suppress(SoftbioError):  # the runtime is here, but not its converter
            if not path.exists():
                path = scratch / path.name
                convert(model, "litert", path)
                sidecar_of(path).write_text(model.info.to_json(), encoding="utf-8")
            yield "litert", Model(path)
    for name, format in installed.items():
        if (path := exports / f"{model.path.stem}-int8{format.suffix}").exists():
            yield f"{name} int8", Model(path)


def _time_model(name: str, runtime: str, model: Model, check_set: CheckSet | None) -> Timing:
    faces = np.zeros((BATCH, model.info.crop.height, model.info.crop.width, 3), np.uint8)
    score = None
    if check_set:
        correct = check_set.correct(model.info.tasks[0], check_set.predictions(model))
        score = round(float(correct.mean()), 4) if len(correct) else None

    def rate(_: int) -> float:
        return len(faces) / median_seconds(lambda: model(faces))

    return Timing(
        name,
        runtime,
        megabytes=sum(file.stat().st_size for file in export_files(model.path)) / 1e6,
        milliseconds=latency(model) * 1e3,
        per_second=sum(ordered_map(rate, range(cores()), cores())),
        score=score,
    )


def _time_detector() -> Timing:
    detector, picture = Detector(), np.full((480, 640, 3), 128, np.uint8)
    seconds = median_seconds(lambda: detector(picture))
    pictures, began = [picture] * 50 * cores(), time.perf_counter()
    list(ordered_map(detector, pictures, cores()))
    rate = len(pictures) / (time.perf_counter() - began)
    megabytes = detector.path.stat().st_size / 1e6
    return Timing("detector, 640×480", "onnx", megabytes, seconds * 1e3, rate)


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
