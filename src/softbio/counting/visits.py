"""What one person's path adds to the totals: an appearance, crossings of a line, stays in a zone."""

from enum import Enum

import numpy as np

from softbio.counting.places import Line, Place, Zone
from softbio.counting.totals import MIN_FACE, Totals
from softbio.media.frames import Size
from softbio.tracking.tracks import LOST_SECONDS, Track

# A face must be this many of its heights past an edge to have crossed it: about 12 cm, which is
# more than someone sways who stands on it.
_MARGIN = 0.5


class Event(Enum):
    """Each adds one to `faces`."""

    APPEARED = "appeared"
    IN = "in"
    OUT = "out"
    ENTERED = "entered"


class Visit:
    """With no line or zone, a person counts once: when large enough to judge, or else at the end."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.inside = False  # of a zone
        self._counted = False

    def step(self, totals: Totals, ended: bool) -> Event | None:
        """Take in the track's latest sighting, or its end."""
        if self._counted or not (ended or self.track.tallest >= MIN_FACE):
            return None
        self._counted = True
        return Event.APPEARED


class LineVisit(Visit):
    def __init__(self, track: Track, line: Line, size: Size, origin: np.ndarray) -> None:
        super().__init__(track)
        self._line, self._size = line, size
        self._distance, self._along = line.locate(origin, size)
        self._side = self._distance >= 0
        self._between_ends = False  # the last time that the face changed sides

    def step(self, totals: Totals, ended: bool) -> Event | None:
        point = self.track.destination if ended else self.track.centre
        distance, along = self._line.locate(point, self._size)
        side = distance >= 0
        if side != (self._distance >= 0):
            part = self._distance / (self._distance - distance)
            self._between_ends = 0 <= self._along + part * (along - self._along) <= 1
        self._distance, self._along = distance, along
        if side == self._side or (abs(distance) < _MARGIN * self.track.height and not ended):
            return None
        self._side = side
        if not self._between_ends:
            return None
        return Event.IN if side else Event.OUT


class ZoneVisit(Visit):
    def __init__(self, track: Track, zone: Zone, size: Size, since: float) -> None:
        super().__init__(track)
        self._zone, self._size = zone, size
        self._last_seen = since
        self._stay = 0.0

    def step(self, totals: Totals, ended: bool) -> Event | None:
        depth = self._zone.depth(self.track.centre, self._size)
        elapsed, self._last_seen = self.track.seen - self._last_seen, self.track.seen
        was_inside = self.inside
        self.inside = not ended and depth >= (-_MARGIN * self.track.height if was_inside else 0)
        if was_inside and depth >= 0:
            # Someone who is back at a desk after minutes may well have been elsewhere.
            self._stay += min(elapsed, LOST_SECONDS)
            totals.occupied_seconds += min(elapsed, LOST_SECONDS)
        if was_inside and not self.inside:
            totals.visits += 1
            totals.visit_seconds += self._stay
            self._stay = 0.0
        return Event.ENTERED if self.inside and not was_inside else None


def start_visit(track: Track, place: Place | None, size: Size, origin: np.ndarray) -> Visit:
    """Follow `track` from the point `origin`."""
    if isinstance(place, Line):
        return LineVisit(track, place, size, origin)
    if isinstance(place, Zone):
        return ZoneVisit(track, place, size, track.seen)
    return Visit(track)
