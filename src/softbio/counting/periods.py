"""Saved rows of totals, added up by hour or day."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.counting.rows import AGE_COLUMNS, SHARE_COLUMNS, Row

SECONDS = {"hour": 3600, "day": 86_400}
_LASTING_ERROR = 0.05  # about the margin that `female_share` leaves for a very large crowd
_FIGURES = ["start", "end", "seconds_seen", "faces", *SHARE_COLUMNS, "in", "out", *AGE_COLUMNS]


class SavedRow(NamedTuple):
    time: float  # seconds of local time since 1970; NaN if the source had no clock
    figures: np.ndarray  # NaN for an empty cell

    @classmethod
    def parse(cls, row: Row, where: str = "") -> SavedRow:
        """From a row as `count` gives it, or as its file holds it. `where` begins an error."""
        name = "time"
        try:
            time = math.nan
            if row.get(name):
                local = datetime.fromisoformat(str(row[name]).strip()).replace(tzinfo=None)
                time = (local - datetime(1970, 1, 1)).total_seconds()
            figures = []
            for name in _FIGURES:
                empty = row.get(name) is None or not str(row[name]).strip()
                figures.append(math.nan if empty else float(row[name]))
        except TypeError, ValueError:
            wanted = "a time such as 2026-03-01T09:00:00+01:00" if name == "time" else "a number"
            raise SoftbioError(f"{where}'{name}' is {row[name]!r}, not {wanted}") from None
        return cls(time, np.array(figures))


@dataclass(frozen=True)
class Periods:
    """Each array has a value for each period with a row, and NaN where that is not known."""

    dated: bool  # whether `starts` are local times, as in `SavedRow.time`, or seconds of video
    starts: np.ndarray
    length: float
    seen: np.ndarray  # the part of the period that was watched, from 0 to 1
    faces: np.ndarray
    share: np.ndarray  # [3, periods]: female, with the ends of its interval
    inward: np.ndarray
    outward: np.ndarray
    ages: np.ndarray  # by band, over all periods


def add_up(rows: Sequence[SavedRow], by: str | None = None) -> Periods:
    """Sum `rows` by "hour" or "day", or else by what suits their span.

    If some rows have a time, those with none are left out.
    """
    if by is not None and by not in SECONDS:
        raise SoftbioError(f"--by must be hour or day, not {by!r}")
    dated_rows = [row for row in rows if not math.isnan(row.time)]
    rows = dated_rows or rows
    column = dict(zip(_FIGURES, np.array([row.figures for row in rows]).T, strict=True))
    times = np.array([row.time for row in rows]) if dated_rows else np.nan_to_num(column["start"])
    lengths = np.nan_to_num(column["end"] - column["start"])
    if by is None and np.ptp(times) > 3 * SECONDS["hour"]:
        by = "day" if np.ptp(times) > 4 * SECONDS["day"] else "hour"
    length = max(SECONDS[by] if by else 1, float(lengths.max()))
    origin = 0 if by else times.min()
    # Times are written to the second, so one may fall just short of its window's edge.
    indices, groups = np.unique(
        (times - origin + min(0.5, length / 4)) // length, return_inverse=True
    )

    def total(values: np.ndarray) -> np.ndarray:
        known = np.bincount(groups, ~np.isnan(values)) > 0
        return np.where(known, np.bincount(groups, np.nan_to_num(values)), np.nan)

    # The first release did not write seconds_seen.
    seconds = np.where(np.isnan(column["seconds_seen"]), lengths, column["seconds_seen"])
    faces, shares = column["faces"], column["female_share"]
    judged = np.maximum(total(faces * ~np.isnan(shares)), 1)
    share = total(faces * shares) / judged
    # Chance errors partly cancel between rows, and the model's own do not.
    lasting = _LASTING_ERROR * (np.bincount(groups, ~np.isnan(shares)) > 1)
    below, above = (
        np.hypot(np.sqrt(total((faces * (column[end] - shares)) ** 2)) / judged, lasting)
        for end in ("female_low", "female_high")
    )
    return Periods(
        dated=bool(dated_rows),
        starts=origin + indices * length,
        length=length,
        seen=(total(seconds) / np.maximum(total(lengths), length)).clip(max=1),
        faces=total(faces),
        share=np.array([share, share - below, share + above]).clip(0, 1),
        inward=total(column["in"]),
        outward=total(column["out"]),
        ages=np.array([np.nansum(column[name]) for name in AGE_COLUMNS]),
    )
