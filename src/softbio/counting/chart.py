"""A chart of what `count` found."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from softbio.core.files import atomic
from softbio.core.tasks import AGE_BANDS, band_name
from softbio.counting.count import AGE_COLUMNS


def write_chart(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    def column(name: str) -> np.ndarray:
        return np.array([row[name] for row in rows], float)

    figure = Figure(figsize=(12, 3.4), layout="constrained")
    totals, shares, ages = figure.subplots(1, 3)
    start, end = np.nan_to_num(column("start")), np.nan_to_num(column("end"), nan=1)
    middle, share = (start + end) / 2, column("female_share")
    totals.bar(middle, column("faces"), 0.9 * (end - start))
    spread = [share - column("female_low"), column("female_high") - share]
    shares.errorbar(middle, share, spread, fmt="o", capsize=3, clip_on=False)
    shares.set(ylim=(0, 1), xlim=totals.get_xlim(), title="Apparent female share, 95% interval")
    totals.set(title="Faces")
    for axes in (totals, shares):
        axes.set_xlabel("seconds")
        axes.xaxis.set_visible(rows[0]["start"] is not None)
    ages.bar(list(map(band_name, AGE_BANDS)), [np.nansum(column(name)) for name in AGE_COLUMNS])
    ages.set(title="Faces by apparent age")
    ages.tick_params(axis="x", labelsize=8)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)
