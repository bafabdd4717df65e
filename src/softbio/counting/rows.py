"""From totals to the row that people read."""

from datetime import datetime
from typing import Any

import numpy as np

from softbio.core.tasks import GENDER
from softbio.counting.ages import band_counts
from softbio.counting.shares import female_share
from softbio.counting.totals import BAND_NAMES, Totals

SHARE_COLUMNS = ["female_share", "female_low", "female_high"]
AGE_COLUMNS = [f"age_{band}" for band in BAND_NAMES]
GENDER_AGE_COLUMNS = [f"{gender}_{band}" for gender in GENDER.classes for band in BAND_NAMES]
ESTIMATE_COLUMNS = [*SHARE_COLUMNS, *AGE_COLUMNS, "female", "male", *GENDER_AGE_COLUMNS]
LINE_COLUMNS = ["in", "out"]
ZONE_COLUMNS = ["mean_occupancy", "peak_occupancy", "mean_dwell"]
Row = dict[str, Any]


def columns(line: bool = False, zone: bool = False) -> list[str]:
    """The header of a table of totals, counted with a line, a zone, or neither."""
    return [
        *("start", "end", "faces", *SHARE_COLUMNS, "too_small", *AGE_COLUMNS),
        *("time", "seconds_seen", "source", "female", "male"),
        *(LINE_COLUMNS if line else []),
        *(ZONE_COLUMNS if zone else []),
        *GENDER_AGE_COLUMNS,
    ]


COLUMNS = columns(line=True, zone=True)


def totals_row(
    totals: Totals,
    source: str | None = None,
    time: datetime | None = None,
    start: float | None = None,
    end: float | None = None,
    *,
    expected_share: float = 0.5,
) -> Row:
    """The figures for `totals`, under each of `COLUMNS`. What is not known is None.

    A stretch in which nothing was seen has no figures, so that an outage never reads as nobody.
    `expected_share` is the female share to expect beforehand; see `shares.female_share`.
    """
    row: Row = dict.fromkeys(COLUMNS)
    row["source"], row["seconds_seen"] = source, round(float(totals.seconds_seen), 2)
    if time is not None:
        row["time"] = time.isoformat(timespec="seconds")
    if start is not None and end is not None:
        row["start"], row["end"] = round(start, 3), round(end, 3)
    if not (totals.seconds_seen or totals.faces or totals.too_small):
        return row
    row |= {"faces": round(totals.faces), "too_small": round(totals.too_small)}
    row |= _estimates(totals, expected_share)
    if totals.line_seconds or totals.inward or totals.outward:
        row |= {"in": round(totals.inward), "out": round(totals.outward)}
    if totals.zone_seconds:
        # Time spent hidden is added when the person shows again, perhaps in the next window.
        mean = min(totals.occupied_seconds / totals.zone_seconds, totals.peak_occupancy)
        row |= {"mean_occupancy": round(mean, 2), "peak_occupancy": round(totals.peak_occupancy)}
        if totals.visits:
            row["mean_dwell"] = round(totals.visit_seconds / totals.visits, 1)
    return row


def _estimates(totals: Totals, expected_share: float) -> Row:
    if not totals.faces:
        return dict.fromkeys(ESTIMATE_COLUMNS[len(SHARE_COLUMNS) :], 0.0)
    row: Row = {}
    genders = totals.ages.sum(axis=1)
    if judged := totals.evidence.sum():
        share = female_share(totals.evidence, totals.gender_doubt / judged, expected_share)
        row |= {name: round(value, 3) for name, value in zip(SHARE_COLUMNS, share, strict=True)}
        genders = np.array([share.estimate, 1 - share.estimate]) * totals.faces
        row["female"] = round(float(genders[0]), 1)
        row["male"] = round(totals.faces - row["female"], 1)
    if totals.ages.any():
        ages = band_counts(totals.ages, genders)
        row |= zip(AGE_COLUMNS, ages.sum(axis=0).round(1).tolist(), strict=True)
        if judged:
            row |= zip(GENDER_AGE_COLUMNS, ages.round(1).ravel().tolist(), strict=True)
    return row
