"""A chart of totals: people over time, their female share and their ages."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from softbio.core.errors import SoftbioError
from softbio.core.files import PLOT_SUFFIXES, PathLike, atomic, check_suffix
from softbio.core.tasks import AGE_BANDS, band_name
from softbio.counting.periods import SECONDS, Periods, SavedRow, add_up
from softbio.counting.totals_file import read_totals

_FEMALE, _MALE, _NEUTRAL, _GAP = "#e0a100", "#1ba3b5", "#5b6770", "#c8c8c8"
_WHOLE = 0.9  # a period that was watched for less than this part is marked
log = logging.getLogger(__name__)


def chart(totals: PathLike, output: PathLike | None = None, *, by: str | None = None) -> Path:
    """Draw saved totals, as `softbio chart` does. Stretches that were not watched show as gaps.

    Args:
        totals: A .csv or .jsonl file that `count` wrote. All its sources are added up.
        output: A .png, .svg or .pdf file; by default, a PNG beside `totals`.
        by: "hour" or "day"; by default, what suits the file's span.

    Returns:
        The path of the chart.
    """
    path = Path(totals)
    target = Path(output) if output else path.with_suffix(".png")
    check_suffix(target, *PLOT_SUFFIXES)
    rows = [
        SavedRow.parse(row, f"{path}, row {number}: ")
        for number, row in enumerate(read_totals(path)[1], 1)
        if any(row.values())
    ]
    if not rows:
        raise SoftbioError(f"{path} has no rows to draw yet")
    write_chart(target, rows, by)
    return target


def write_chart(path: Path, rows: Sequence[SavedRow], by: str | None = None) -> None:
    periods = add_up(rows, by)
    if periods.dated and (undated := sum(math.isnan(row.time) for row in rows)):
        log.warning("%s rows have no time, and are left out of the chart", undated)
    figure = Figure(figsize=(12, 6), layout="constrained")
    panels = figure.subplot_mosaic(
        [["people", "ages"], ["share", "ages"]], width_ratios=[3, 1], height_ratios=[3, 2]
    )
    people, share, ages = panels["people"], panels["share"], panels["ages"]
    share.sharex(people)
    unit = SECONDS["day"] if periods.dated else 1  # Matplotlib counts dates in days since 1970
    starts, width = periods.starts / unit, periods.length / unit
    _draw_people(people, periods, starts + width / 2, width)
    _draw_share(share, periods, starts + width / 2)
    _draw_gaps(people, periods, starts, width)
    people.set_xlim(starts[0], starts[-1] + width)
    if people.get_legend_handles_labels()[0]:
        people.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=7, frameon=False)
    people.tick_params(labelbottom=False)
    if periods.dated:
        share.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        share.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        share.set_xlabel("seconds")
        share.xaxis.set_visible(bool(periods.seen.any()))  # photos have no time
    ages.barh(list(map(band_name, AGE_BANDS)), periods.ages, color=_NEUTRAL)
    ages.set_title("Apparent age", loc="left")
    for axes in panels.values():
        axes.spines[["top", "right"]].set_visible(False)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=110)


def _draw_people(axes: Axes, periods: Periods, middles: np.ndarray, width: float) -> None:
    faces = np.nan_to_num(periods.faces)
    if np.isnan(periods.share).all():
        axes.bar(middles, faces, 0.85 * width, color=_NEUTRAL)
    else:
        female = faces * np.nan_to_num(periods.share[0])
        axes.bar(middles, female, 0.85 * width, color=_FEMALE, label="female")
        axes.bar(middles, faces - female, 0.85 * width, female, color=_MALE, label="male")
    if not np.isnan(periods.inward).all():
        axes.plot(middles, periods.inward, "k^", markersize=4, label="in")
        axes.plot(middles, periods.outward, "kv", markersize=4, fillstyle="none", label="out")
    names = {seconds: f" by {name}" for name, seconds in SECONDS.items()}
    axes.set_title(f"People{names.get(round(periods.length), '')}", loc="left")
    axes.set_ylim(0, 1.05 * max(faces.max(), 1))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))


def _draw_share(axes: Axes, periods: Periods, middles: np.ndarray) -> None:
    estimate, low, high = periods.share
    axes.vlines(middles, low, high, color=_FEMALE, alpha=0.5)
    axes.plot(middles, estimate, "o", color=_FEMALE, markersize=4)
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title("Apparent female share, with a rough 95% interval", loc="left")


def _draw_gaps(axes: Axes, periods: Periods, starts: np.ndarray, width: float) -> None:
    """Shade what was not watched, so that it cannot be read as a time with nobody."""
    known = ~np.isnan(periods.faces)
    ends = np.append(starts[0], starts[known] + width)
    resumes = np.append(starts[known], starts[-1] + width)
    unseen = [
        (end, to - end) for end, to in zip(ends, resumes, strict=True) if to - end > width / 2
    ]
    partly = [
        (start, width) for start in starts[known & (periods.seen > 0) & (periods.seen < _WHOLE)]
    ]
    for spans, label, style in (
        (unseen, "not watched", {"facecolor": _GAP, "alpha": 0.6}),
        (partly, "partly watched", {"facecolor": "none", "edgecolor": _GAP, "hatch": "///"}),
    ):
        if spans:
            full_height = axes.get_xaxis_transform()
            axes.broken_barh(
                spans, (0, 1), transform=full_height, label=label, linewidth=0, zorder=0, **style
            )
