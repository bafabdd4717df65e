"""Stored totals as the API's rows and as the dashboard's views."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from statistics import fmean
from typing import Literal, TypedDict
from zoneinfo import ZoneInfo

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.counting.rows import ESTIMATE_COLUMNS, Row, totals_row
from softbio.counting.totals import MAX_FIELDS, Totals
from softbio.server.periods import HOUR, MINUTE, Every, local_date, midnight, period, periods
from softbio.server.privacy import read_cells
from softbio.server.store.database import Cells, Database
from softbio.server.store.schema import FIELDS

Step = Literal["hour", "day", "week"]
MOST_DAYS = {"hour": 14, "day": 400, "week": 1100}  # more bars than these could not be told apart
_IS_MAX = np.isin(FIELDS, MAX_FIELDS)
_IS_AGE = np.strings.startswith(FIELDS, "ages_")
_BAR_COLUMNS = ("time", "faces", "female", "male", "female_share", "female_low", "female_high")


class Overview(TypedDict):
    """What the dashboard draws for a range of days."""

    summary: Row
    bars: list[Row]  # one for every period; `faces` is None in a gap
    heat: list[list[float | None]]  # visitors in an average watched hour, [weekday][hour]


class Today(TypedDict):
    """The dashboard's first row."""

    summary: Row
    busiest_hour: Row | None
    last_week: int | None  # visitors up to this time a week ago


def rows(
    database: Database, every: Every, start: float, end: float, cameras: Sequence[str]
) -> Iterator[list[Row]]:
    """A row for each camera and each stored period that overlaps the range, a day at a time.

    The first read happens at once, so that a database that is away is known before any output.
    """
    zone = database.zone
    start = period(start, every, zone)[0]
    days = database.traffic("day", period(start, "day", zone)[0], end, cameras)

    def day_rows(day_start: int) -> list[Row]:
        day_end = period(day_start, "day", zone)[1]
        since, until = max(int(start), day_start), min(int(end), day_end)
        cells, shown = read_cells(database, every, since, until, cameras)
        return [
            _row(values, values if is_shown else None, period(moment, every, zone), zone, camera)
            for moment, camera, values, is_shown in zip(
                cells.starts.tolist(), cells.cameras, cells.values, shown, strict=True
            )
        ]

    return (day_rows(day.start) for day in days)


def overview(
    database: Database, first: date, last: date, step: Step, cameras: Sequence[str], now: float
) -> Overview:
    """The days from `first` to `last`, both included, in bars of one `step`."""
    if last < first:
        raise SoftbioError("the last day is before the first; swap them")
    if (last - first).days >= MOST_DAYS[step]:
        raise SoftbioError(f"a chart by {step} holds up to {MOST_DAYS[step]} days; choose fewer")
    zone = database.zone
    start, end = midnight(first, zone), midnight(last + timedelta(1), zone)
    days = read_cells(database, "day", start, end, cameras)
    parts = read_cells(database, "hour", start, end, cameras) if step == "hour" else days
    return {
        "summary": _combined(*days, slice(None), (start, end), zone),
        "bars": _bars(*parts, periods(start, end, step, zone), zone, now),
        "heat": _heat(database, start, end, cameras, now),
    }


def today(database: Database, cameras: Sequence[str], now: float) -> Today:
    """Today so far, beside the same part of the same weekday a week ago."""
    zone = database.zone
    start, end = period(now, "day", zone)
    hours = database.traffic("hour", start, end, cameras)
    busiest = max((hour for hour in hours if hour[1]), key=lambda hour: hour[1], default=None)
    week_ago = (datetime.fromtimestamp(now, zone) - timedelta(7)).timestamp()
    day_start, hour_start = (
        midnight(local_date(week_ago, zone), zone),
        period(week_ago, "hour", zone)[0],
    )
    earlier = [
        *database.traffic("hour", day_start, hour_start, cameras),
        *database.traffic("minute", hour_start, week_ago - MINUTE, cameras),
    ]
    day = read_cells(database, "day", start, end, cameras)
    return {
        "summary": _combined(*day, slice(None), (start, end), zone),
        "busiest_hour": {"time": _iso(busiest[0], zone), "faces": busiest[1]} if busiest else None,
        "last_week": sum(p[1] for p in earlier) if any(p[2] for p in earlier) else None,
    }


def _iso(moment: int, zone: ZoneInfo) -> str:
    return datetime.fromtimestamp(moment, zone).isoformat()


def _row(
    everyone: np.ndarray,
    shown: np.ndarray | None,
    span: tuple[int, int],
    zone: ZoneInfo,
    camera: str | None = None,
) -> Row:
    """Counts from `everyone`; gender and age from `shown`, the part that may have them."""

    def read(values: np.ndarray) -> Row:
        totals = Totals.from_dict(dict(zip(FIELDS, values.tolist(), strict=True)))
        time = datetime.fromtimestamp(span[0], zone)
        return totals_row(totals, camera, time, *span)

    row = read(everyone)
    if shown is everyone:
        return row
    estimates = {} if shown is None else read(shown)
    return row | {column: estimates.get(column) for column in ESTIMATE_COLUMNS}


def _combined(
    cells: Cells, shown: np.ndarray, part: slice, span: tuple[int, int], zone: ZoneInfo
) -> Row:
    """One row for several cells. Blanked cells add no gender or age, or subtraction would tell."""

    def add_up(values: np.ndarray) -> np.ndarray:
        return np.where(_IS_MAX, values.max(axis=0, initial=0), values.sum(axis=0))

    values, shown = cells.values[part], shown[part]
    everyone = add_up(values)
    if not shown.any():
        return _row(everyone, None, span, zone)
    return _row(everyone, everyone if shown.all() else add_up(values[shown]), span, zone)


def _bars(
    cells: Cells, shown: np.ndarray, spans: list[tuple[int, int]], zone: ZoneInfo, now: float
) -> list[Row]:
    """`watched` is the share of a period that was seen, by the cameras that were in use then."""
    # A bar shows no ages, and correcting them would take a third of its time.
    cells = replace(cells, values=np.where(_IS_AGE, 0, cells.values))
    starts = cells.starts.tolist()
    last = dict(zip(cells.cameras, starts, strict=True))
    first = dict(zip(cells.cameras[::-1], starts[::-1], strict=True))
    bars = []
    for start, end in spans:
        part = slice(*np.searchsorted(cells.starts, [start, end]))
        row = _combined(cells, shown, part, (start, end), zone)
        in_use = sum(first[camera] < end and last[camera] >= start for camera in first)
        possible = in_use * (min(end, now - MINUTE) - start)  # the open minute is not stored yet
        watched = min(1, (row["seconds_seen"] or 0) / max(possible, 1))
        bars.append(
            {column: row[column] for column in (*_BAR_COLUMNS, "in", "out")}
            | {"watched": round(watched, 3), "future": start > now - MINUTE and not watched}
        )
    return bars


def _heat(
    database: Database, start: int, end: int, cameras: Sequence[str], now: float
) -> list[list[float | None]]:
    watched = defaultdict(list)
    for moment, faces, seconds_seen in database.traffic("hour", start, end, cameras):
        if seconds_seen and not moment <= now < moment + HOUR:  # an open hour would look quiet
            local = datetime.fromtimestamp(moment, database.zone)
            watched[local.weekday(), local.hour].append(faces)
    means = {slot: round(fmean(visitors), 1) for slot, visitors in watched.items()}
    return [[means.get((weekday, hour)) for hour in range(24)] for weekday in range(7)]
