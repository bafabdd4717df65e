"""An experiment's results beside the published ones, as Markdown and as a plot."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from softbio.core.files import atomic, write_text
from softbio.core.tasks import ADIENCE_GROUPS, band_name
from softbio.experiments.declaration import Cell, Experiment, Fold
from softbio.runs.folder import RunFolder
from softbio.runtime.model import Model
from softbio.runtime.timing import latency


@dataclass(frozen=True)
class Outcome:
    cell: Cell
    runs: list[RunFolder]  # one for each repeat

    def measures(self) -> dict[str, np.ndarray]:
        """Percentages by name, one for each repeat. The first is the headline."""
        repeats = [_measures(run.read_metrics()["scores"]) for run in self.runs]
        return {name: 100 * np.array([r[name] for r in repeats], float) for name in repeats[0]}

    def published(self, layout: str) -> float | None:
        return self.cell.published.get(layout, self.cell.published.get("*"))


def _measures(scores: Mapping[str, Any]) -> dict[str, float]:
    if gender := scores.get("gender"):
        return {"Accuracy": gender["accuracy"], "MCR": gender["mcr"], "FCR": gender["fcr"]}
    confusion, order = scores["age_group"]["confusion"], list(map(band_name, ADIENCE_GROUPS))
    places, counts = (
        np.array(list(map(order.index, confusion["classes"]))),
        np.array(confusion["counts"]),
    )
    near = np.abs(places[:, None] - places) <= 1
    return {"Exact": scores["age_group"]["accuracy"], "One-off": counts[near].sum() / counts.sum()}


def write_results(
    stem: Path,
    experiment: Experiment,
    folds: Sequence[Fold],
    outcomes: Sequence[Outcome],
    short: bool,
) -> str:
    layout = folds[0].dataset.layout
    header = ["Method", "Setting", "Published", *outcomes[0].measures()]
    header += ["MB", "ms"] * experiment.cost + ["Shortened to"] * short
    lines = [header, ["---"] * len(header)]
    for outcome in outcomes:
        cell, published = outcome.cell, outcome.published(layout)
        line = [cell.row, cell.column, f"{published:.2f}" if published else "–"]
        for values in outcome.measures().values():  # paper A's ± is the population deviation
            line.append(
                f"{values.mean():.2f}" + (f" ± {values.std():.2f}" if len(values) > 1 else "")
            )
        if experiment.cost:
            model = outcome.runs[0].model_file
            line += [f"{model.stat().st_size / 1e6:.1f}", f"{latency(Model(model)) * 1e3:.2f}"]
        if short:
            line.append(
                ", ".join(f"{key} {value}" for key, value in (cell.cpu or {}).items()) or "–"
            )
        lines.append(line)
    notes = [f"{experiment.title}, on {layout}.", folds[0].stand_in]
    if len(folds) < experiment.repeats:
        notes.append(f"{len(folds)} of the protocol's {experiment.repeats} repeats.")
    text = (
        " ".join(filter(None, notes))
        + "\n\n"
        + "".join(f"| {' | '.join(line)} |\n" for line in lines)
    )
    write_text(stem.with_suffix(".md"), text)
    with atomic(stem.with_suffix(".png")) as partial:
        if experiment.curves:
            shutil.copyfile(outcomes[0].runs[0].curves_file, partial)
        else:
            _plot(experiment, outcomes, layout).savefig(partial, dpi=110)
    return text


def _plot(experiment: Experiment, outcomes: Sequence[Outcome], layout: str) -> Figure:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for number, row in enumerate(dict.fromkeys(outcome.cell.row for outcome in outcomes)):
        series = [outcome for outcome in outcomes if outcome.cell.row == row]
        columns, colour = [outcome.cell.column for outcome in series], f"C{number}"
        axes.plot(
            columns,
            [next(iter(o.measures().values())).mean() for o in series],
            "o-",
            c=colour,
            label=row,
        )
        if any(published := [outcome.published(layout) for outcome in series]):
            axes.plot(columns, published, "x:", c=colour, label=f"{row}, published")
    axes.set(title=experiment.title, ylabel="accuracy (%)")
    figure.legend(loc="outside right center", frameon=False)
    return figure
