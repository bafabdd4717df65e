"""Minutes, hours, days and weeks in a time zone, as Unix seconds.

Hours are counted from local midnight. So they nest in days whatever the zone's offset, and a day
on which the clocks change has 23 or 25 of them.
"""

from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

Every = Literal["minute", "hour", "day"]
MINUTE, HOUR, DAY = 60, 3600, 86400
YEARS = range(1970, 3000)  # that a request may name


def local_date(moment: float, zone: ZoneInfo) -> date:
    """The date in `zone` at a Unix time."""
    return datetime.fromtimestamp(moment, zone).date()


def midnight(day: date, zone: ZoneInfo) -> int:
    """The Unix time at which `day` begins in `zone`."""
    return int(datetime.combine(day, time(), zone).timestamp())


def period(moment: float, every: Every | Literal["week"], zone: ZoneInfo) -> tuple[int, int]:
    """The start and end of the period that holds `moment`. Weeks begin on Monday."""
    if every == "minute":
        start = int(moment // MINUTE * MINUTE)
        return start, start + MINUTE
    day, days = local_date(moment, zone), 1
    if every == "week":
        day, days = day - timedelta(day.weekday()), 7
    start, end = midnight(day, zone), midnight(day + timedelta(days), zone)
    if every == "hour":
        start += int((moment - start) // HOUR * HOUR)
        end = min(start + HOUR, end)
    return start, end


def periods(
    start: int, end: int, every: Every | Literal["week"], zone: ZoneInfo
) -> list[tuple[int, int]]:
    """Every period that overlaps the time from `start` to `end`."""
    spans = []
    while start < end:
        spans.append(period(start, every, zone))
        start = spans[-1][1]
    return spans
