"""A run's history as a plot."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from matplotlib.figure import Figure

from softbio.core.files import atomic


def plot_curves(path: Path, history: Sequence[Mapping[str, float]]) -> None:
    columns = list(dict.fromkeys(name for point in history for name in point))
    panels: dict[str, dict[str, str]] = {"objective": {}}  # title -> column -> legend
    for column in columns:
        kind, _, measure = column.partition("_")
        if kind == "loss":
            panels["objective"][column] = measure or "total"
        elif kind in ("train", "calibration"):
            legend = "training labels" if kind == "train" else "held-out labels"
            panels.setdefault(measure, {})[column] = legend
        elif column not in ("step", "stage"):
            panels.setdefault("share", {})[column] = column.replace("_", " ")

    figure = Figure(figsize=(4.5 * len(panels), 3.4), layout="constrained")
    steps = [point["step"] for point in history]
    all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, lines) in zip(all_axes, panels.items(), strict=True):
        for column, legend in lines.items():
            values = [point.get(column, float("nan")) for point in history]
            axes.plot(steps, values, label=legend.replace("$", r"\$"))
        for before, after in pairwise(history):
            if before["stage"] != after["stage"]:
                axes.axvline(before["step"], color="grey", linestyle=":")
        axes.set_xlabel("step")
        axes.set_ylabel(title.replace("_", " "), parse_math=False)
        axes.legend(frameon=False)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)
