"""Frames in, finished windows of totals out. No picture, and nothing about one person, is kept."""

import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo

from softbio.core.errors import SoftbioError
from softbio.counting.places import Line, Place, Zone
from softbio.counting.rows import Row, totals_row
from softbio.counting.shares import female_share
from softbio.counting.totals import MIN_FACE, Totals
from softbio.counting.visits import Event, Visit, start_visit
from softbio.faces.predictor import PredictorLike
from softbio.faces.results import Box, Face
from softbio.media.frames import Frame, Outage
from softbio.tracking.tracker import Tracker
from softbio.tracking.tracks import Track

SETTLE_SECONDS = 2.0  # a window stays open this long after its end, to judge its last arrivals
_SPARSE_SECONDS = 1.0  # between frames; a walker covers six face heights in that time
_ENOUGH_FRAMES, _ENOUGH_FACES = 10, 5  # to base a warning on


@dataclass(frozen=True)
class Window:
    """The totals of one stretch of video, or of a set of photos.

    Attributes:
        source: The file, folder or camera, without any login.
        totals: Plain sums, which can be added to another window's with `+`.
        start: Seconds from the start of the video; None for photos.
        end: Likewise.
        time: When the window begins, if the source has a clock.
        unreadable: The photos that could not be read, or 1 for a video that broke off.
        photos: The photos that were read.
        live: Whether the source is a camera or a stream.
    """

    source: str
    totals: Totals
    start: float | None = None
    end: float | None = None
    time: datetime | None = None
    unreadable: int = 0
    photos: int = 0
    live: bool = False
    expected_share: float = field(default=0.5, repr=False)

    @property
    def faces(self) -> int:
        return round(self.totals.faces)

    @property
    def too_small(self) -> int:
        return round(self.totals.too_small)

    def row(self) -> Row:
        """The figures that `softbio count` writes.

        Returns:
            A value for each column. What is not known is None.
        """
        row = totals_row(
            self.totals, self.source, self.time, self.start, self.end,
            expected_share=self.expected_share,
        )  # fmt: skip
        if self.start is None:
            row["seconds_seen"] = None
        if self.photos and row["faces"] is None:  # photos without faces are not an outage
            row = totals_row(Totals(seconds_seen=1), self.source) | {"seconds_seen": None}
        return row


@dataclass
class _OpenWindow:
    time: datetime | None
    start: float  # this and `end` are on the frames' steady time
    end: float
    totals: Totals = field(default_factory=Totals)
    events: list[tuple[Track, Event]] = field(default_factory=list)


class Counter:
    """Counts the people in one video or camera. Use it from one thread at a time.

    Args:
        predictor: A `Predictor`, which may be shared, or a model's name.
        source: The name that the windows carry.
        every: The seconds in a window.
        place: A line or zone to count at. It may be changed while counting.
        timezone: The zone of the windows' times; by default, that of the frames' clock.
        live: Align the windows to the clock. Otherwise they start with the first frame.
    """

    def __init__(
        self,
        predictor: PredictorLike = None,
        source: str = "",
        every: float = 60,
        place: Place | None = None,
        timezone: tzinfo | None = None,
        live: bool = True,
    ) -> None:
        check_every(every)
        self.source, self.every, self.timezone, self.live = source, every, timezone, live
        self.place = self._visits_place = place
        self.tracker = Tracker(predictor)
        self._open: dict[float, _OpenWindow] = {}  # by where each begins; the current one is last
        self._closed = Totals()
        self._visits: dict[Track, Visit] = {}
        self._last_time: float | None = None
        self._frames = self._sparse_frames = 0

    @property
    def min_interval(self) -> float:
        """The least seconds between searches for faces. Raise it to spare the processor."""
        return self.tracker.min_interval

    @min_interval.setter
    def min_interval(self, seconds: float) -> None:
        self.tracker.min_interval = seconds

    @property
    def running(self) -> Totals:
        """Everything counted so far, the open windows included."""
        return sum(map(self._totals, self._open.values()), self._closed)

    def faces(self) -> list[Face]:
        """The faces in the latest frame."""
        return self.tracker.faces()

    def boxes(self) -> list[Box]:
        """Everything that looked like a face at the latest search, counted or not."""
        return self.tracker.candidate_boxes()

    def warnings(self) -> list[str]:
        """Why the footage so far cannot be counted well, if it cannot."""
        messages = size_warnings(self.running)
        sparse = self._frames >= _ENOUGH_FRAMES and self._sparse_frames > self._frames / 2
        if sparse or self.tracker.is_jumpy:
            messages.append(
                "it looks like a time-lapse: people move too far between frames to be followed, so "
                "they are missed or counted again; record 5 frames a second or more, at true speed"
            )
        return messages

    def update(self, event: Frame | Outage) -> list[Window]:
        """Take in the next frame, or word that none has come. Returns the windows now finished."""
        window = self._advance(event)
        if isinstance(event, Outage):
            self._end_visits(self.tracker.expire(event.time), window)
        elif (ended := self.tracker.advance(event)) is not None:
            self._end_visits(ended, window)
            self._step_visits(event, window)
        self._last_time = event.time
        settled = [
            key
            for key, earlier in self._open.items()
            if earlier is not window and event.time >= earlier.end + SETTLE_SECONDS
        ]
        return [self._close(key) for key in settled]

    def close(self) -> list[Window]:
        """End the count. Returns the windows that were still open."""
        if self._open:
            last = next(reversed(self._open.values()))
            self._end_visits(self.tracker.expire(math.inf), last)
            if len(self._open) > 1 and last.start == last.end:  # the last frame fell on an edge
                self._open[list(self._open)[-2]].totals += self._open.popitem()[1].totals
        return [self._close(key) for key in list(self._open)]

    def _advance(self, event: Frame | Outage) -> _OpenWindow:
        """Share the time since the last event among its windows. Returns the current one."""
        seen = isinstance(event, Frame) and not event.after_gap
        elapsed = 0.0
        if self._last_time is not None and (seen or isinstance(event, Outage)):
            elapsed = event.time - self._last_time
        if seen:
            self._frames += 1
            self._sparse_frames += elapsed >= _SPARSE_SECONDS
        clock = event.clock and (
            event.clock.astimezone(self.timezone) if self.timezone else event.clock
        )
        # `now` counts local seconds, so that an hour begins on the hour in every time zone.
        now, offset = event.time, 0.0
        if self.live and clock:
            offset = (clock.utcoffset() or timedelta()).total_seconds()
            now = clock.timestamp() + offset
        for index in range(int((now - elapsed) // self.every), int(now // self.every) + 1):
            begins = index * self.every
            first, last = max(begins, now - elapsed), min(begins + self.every, now)
            window = self._open.pop(begins - offset, None)
            if window is None:
                time = clock and datetime.fromtimestamp(
                    round(clock.timestamp() + begins - now, 3), clock.tzinfo
                )
                window = _OpenWindow(time, max(event.time + begins - now, 0.0), 0.0)
            self._open[begins - offset] = window
            window.end = event.time + last - now
            if seen:
                window.totals.seconds_seen += last - first
                window.totals.line_seconds += (last - first) * isinstance(self.place, Line)
                window.totals.zone_seconds += (last - first) * isinstance(self.place, Zone)
        assert window is not None
        if isinstance(event, Frame):
            inside = [v for v in self._visits.values() if v.inside and self.tracker.sees(v.track)]
            window.totals.peak_occupancy = max(window.totals.peak_occupancy, len(inside))
        return window

    def _step_visits(self, frame: Frame, window: _OpenWindow) -> None:
        if self.place != self._visits_place:  # paths start afresh at a new line or zone
            self._visits_place = self.place
            self._visits = {
                t: start_visit(t, self.place, frame.size, t.centre) for t in self._visits
            }
        for track in self.tracker.tracks:
            if track.is_visitor and self.tracker.sees(track):
                if track not in self._visits:
                    self._visits[track] = start_visit(track, self.place, frame.size, track.origin)
                self._record(self._visits[track], window, ended=False)

    def _end_visits(self, tracks: list[Track], window: _OpenWindow) -> None:
        for track in tracks:
            if visit := self._visits.pop(track, None):
                self._record(visit, window, ended=True)
                for other in self._open.values():  # nothing of a track outlasts it
                    other.totals += self._judge([e for e in other.events if e[0] is track])
                    other.events = [e for e in other.events if e[0] is not track]

    def _record(self, visit: Visit, window: _OpenWindow, ended: bool) -> None:
        event = visit.step(window.totals, ended)
        if event:  # it belongs to the window in which it happened, if that is still open
            time = visit.track.first_seen if event is Event.APPEARED else visit.track.seen
            window = next((w for w in self._open.values() if w.start <= time < w.end), window)
            window.events.append((visit.track, event))

    def _totals(self, window: _OpenWindow) -> Totals:
        return window.totals + self._judge(window.events)

    def _judge(self, events: list[tuple[Track, Event]]) -> Totals:
        """People are judged as late as possible, when their best looks are in."""
        totals = Totals()
        for track, event in events:
            totals.add_face(track.estimates.answers, track.tallest, self.tracker.info)
            if track.tallest >= MIN_FACE:
                totals.inward += event is Event.IN
                totals.outward += event is Event.OUT
        return totals

    def _close(self, key: float) -> Window:
        window, earlier = self._open.pop(key), self._closed
        totals = self._totals(window)
        self._closed = earlier + totals
        # Expecting this source's usual share keeps the sum of many small windows right.
        expected = female_share(earlier.evidence, 0).estimate if earlier.evidence.any() else 0.5
        return Window(
            self.source, totals, window.start, window.end, window.time,
            live=self.live, expected_share=expected,
        )  # fmt: skip


def check_every(every: float) -> None:
    if not 1 <= every < math.inf:
        raise SoftbioError(f"--every must be at least 1 second, not {every}")


def size_warnings(totals: Totals) -> list[str]:
    """A message if most faces were too small to judge."""
    detected = round(totals.faces + totals.too_small)
    if detected < _ENOUGH_FACES or totals.too_small <= totals.faces:
        return []
    return [
        f"{totals.too_small:.0f} of the {detected} faces found were under {MIN_FACE} px tall, and "
        "most faces that small are never found, so the totals miss most people; move the camera "
        "closer, zoom in, or use a larger picture"
    ]
