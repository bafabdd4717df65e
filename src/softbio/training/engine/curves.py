"""A run's log, as a table and as a plot."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from matplotlib.figure import Figure

from softbio.core.files import atomic
from softbio.core.tables import write_csv

Log = Sequence[dict[str, float]]


def write_log(run: Path, log: Log) -> None:
    write_csv(run / "log.csv", list(log[0]), ([f"{v:.6g}" for v in row.values()] for row in log))


def plot_curves(path: Path, log: Log) -> None:
    measures = [key.removeprefix("train_") for key in log[0] if key.startswith("train_")] or [
        "loss"
    ]
    figure = Figure(figsize=(4.5 * len(measures), 3.4), layout="constrained")
    steps = [row["step"] for row in log]
    for axes, measure in zip(
        figure.subplots(1, len(measures), squeeze=False)[0], measures, strict=True
    ):
        lines = {measure: "objective", f"train_{measure}": "training labels"}
        for key, label in (lines | {f"calibration_{measure}": "held-out labels"}).items():
            if key in log[0]:
                axes.plot(steps, [row[key] for row in log], label=label)
        for before, after in pairwise(log):
            if before["stage"] != after["stage"]:
                axes.axvline(before["step"], color="grey", linestyle=":")
        axes.set_xlabel("step")
        axes.set_ylabel(measure.replace("_", " "), parse_math=False)
        axes.legend(frameon=False)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)
