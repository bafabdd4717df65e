"""The report's plots, as images that can be put straight into a page."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from softbio.core.tasks import AGE
from softbio.evaluation.metrics import Marked, reliability
from softbio.evaluation.predictions import Predictions
from softbio.evaluation.results import TaskScores

Scored = tuple[Predictions, Marked, TaskScores]  # one model on one task, with its scores


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def task_plots(models: Sequence[Scored]) -> list[tuple[str, str]]:
    """Each plot that has something to show, with its caption."""
    plots = []
    drawers = (
        ("Calibration: on the diagonal, confidence matches accuracy.", _calibration),
        (
            "Accuracy if only the surest answers are given. The dot is where “unsure” begins.",
            _coverage,
        ),
        ("Score against the face's height in pixels.", _by_size),
    )
    for caption, drawer in drawers:
        figure = Figure(figsize=(4.4, 3.3), layout="constrained")
        axes = figure.subplots()
        for number, model in enumerate(models):
            drawer(axes, *model, {"color": f"C{number}", "label": f"model {number + 1}"})
        if axes.get_legend_handles_labels()[0]:
            if len(models) > 1:
                axes.legend(frameon=False)
            figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
            plots.append((caption, data_url("svg+xml", buffer.getvalue())))
    return plots


def _calibration(
    axes: Axes, predictions: Predictions, marked: Marked, scores: TaskScores, style: dict
) -> None:
    if "calibration_error" in scores:
        said, seen, _ = zip(*reliability(marked), strict=True)
        axes.axline((1, 1), slope=1, color="grey", linestyle=":")
        axes.plot(said, seen, "o-", **style)
        axes.set(xlabel="confidence", ylabel="accuracy")


def _coverage(
    axes: Axes, predictions: Predictions, marked: Marked, scores: TaskScores, style: dict
) -> None:
    if "sure_share" in scores:
        right = marked.values[np.argsort(-marked.probabilities.max(axis=1), kind="stable")]
        counts = np.unique(
            np.linspace(0.05 * len(right), len(right), 96).round().clip(1).astype(int)
        )
        axes.plot(counts / len(right), right.cumsum()[counts - 1] / counts, **style)
        axes.plot(
            scores["sure_share"], scores["sure_accuracy"] or np.nan, "o", color=style["color"]
        )
        axes.set(xlabel="share answered", ylabel="accuracy")


def _by_size(
    axes: Axes, predictions: Predictions, marked: Marked, scores: TaskScores, style: dict
) -> None:
    key = "mae" if marked.task == AGE else "accuracy"
    groups: dict[int, Any] = {
        int(g["group"].partition("-")[0].rstrip("+")): g for g in scores["by"].get("face_size", ())
    }
    if len(groups) > 1:
        sizes = sorted(groups)
        low, high = zip(*(groups[size][f"{key}_interval"] for size in sizes), strict=True)
        axes.plot(sizes, [groups[size][key] for size in sizes], "o-", **style)
        axes.fill_between(sizes, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set(xlabel="face height, from (px)", ylabel="MAE (years)" if key == "mae" else key)
