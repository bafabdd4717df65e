"""Which periods may show gender and age: none that would tell on fewer than five people.

Blanking the small periods is not enough, as an hour less its shown minutes gives the blanked ones
back. So the blanked parts of a camera's hour or day must together hold nobody, or five or more
(complementary suppression, as in census tables).
"""

from collections import defaultdict
from collections.abc import Sequence
from zoneinfo import ZoneInfo

import numpy as np

from softbio.server.periods import Every, period
from softbio.server.store.database import Cells, Database

FEWEST_PEOPLE = 5


def read_cells(
    database: Database, every: Every, start: int, end: int, cameras: Sequence[str]
) -> tuple[Cells, np.ndarray]:
    """The periods that begin from `start` to `end`, and whether each may show gender and age.

    The verdict on a period is the same whatever range and cameras were asked for.
    """
    if every == "day":
        days = database.cells("day", start, end, cameras)
        return days, days.column("faces") >= FEWEST_PEOPLE
    zone = database.zone
    whole: Every = "hour" if every == "minute" else "day"
    since, until = period(start, whole, zone)[0], period(end - 1, whole, zone)[1]
    cells = database.cells(every, since, until, cameras)
    wholes = _wholes(cells, whole, zone)
    shown = _shown(cells.column("faces"), wholes)
    if every == "minute":  # a blanked hour must not come back as the sum of its minutes
        hours, hour_shown = read_cells(database, "hour", since, until, cameras)
        allowed = dict(zip(_wholes(hours, "hour", zone), hour_shown, strict=True))
        shown &= np.array([allowed.get(hour, False) for hour in wholes], bool)
    first, last = np.searchsorted(cells.starts, [start, end])
    asked = slice(first, last)
    return Cells(cells.starts[asked], cells.cameras[asked], cells.values[asked]), shown[asked]


def _wholes(cells: Cells, whole: Every, zone: ZoneInfo) -> list[tuple[str, int]]:
    """For each cell, its camera and the start of the hour or day that holds it."""
    starts = cells.starts.tolist()
    holder = {start: period(start, whole, zone)[0] for start in set(starts)}
    return [(camera, holder[start]) for camera, start in zip(cells.cameras, starts, strict=True)]


def _shown(people: np.ndarray, wholes: list[tuple[str, int]]) -> np.ndarray:
    shown = people >= FEWEST_PEOPLE
    parts = defaultdict(list)
    for index, whole in enumerate(wholes):
        parts[whole].append(index)
    for indices in map(np.array, parts.values()):
        large = indices[shown[indices]]
        blanked_people = people[indices[~shown[indices]]].sum()
        if 0 < blanked_people < FEWEST_PEOPLE and len(large):
            shown[large[people[large].argmin()]] = False
    return shown
