"""Steady time from the stamps that recorders and cameras really write."""

import time
from datetime import UTC, datetime

# A hole is a step between stamps that is longer than this many seconds, and than this many of the
# video's usual steps (so a time-lapse has none). A file may hold one frame while nothing moves.
_FILE_HOLE, _LIVE_HOLE, _HOLE_STEPS = 10.0, 3.0, 5
_REORDERING = 1.0  # seconds by which a stamp may go back without being a new start
_SLEW = 0.005  # fifty times a cheap crystal's error, and too little for a tracker to notice
_MAX_SKEW = 30.0  # seconds that a stream's clock may stray from ours; over any HLS segment
_CLOCK_STEP = 1.0  # seconds; a larger change in the system's clock means that it was set


class StampClock:
    """Turns one recording's or connection's stamps into seconds from its start."""

    def __init__(self, interval: float, *, live: bool, keep_holes: bool) -> None:
        """`interval` is the expected step. Without `keep_holes`, a leap takes no time."""
        self._interval = self._last_step = interval
        self._hole = _LIVE_HOLE if live else _FILE_HOLE
        self._keep_holes = keep_holes
        self._stamp: float | None = None
        self._origin = 0.0

    def tick(self, stamp: float | None) -> tuple[float, bool]:
        """The next frame's position, and whether a gap lies before it."""
        if self._stamp is None:
            self._stamp = self._origin = stamp or 0.0
            return 0.0, True
        if stamp is None:
            stamp = self._stamp + self._interval
        step = stamp - self._stamp
        restart = step < -_REORDERING
        hole = step > max(self._hole, _HOLE_STEPS * self._last_step)
        if restart or (hole and not self._keep_holes):
            self._origin += step - self._interval
        elif step <= 0:
            return self._stamp - self._origin, False
        elif not hole:
            self._interval = step
        self._stamp, self._last_step = stamp, step
        return stamp - self._origin, restart or hole


class LiveClock:
    """A live source's time: the stream's own spacing, kept near this machine's clock.

    Frames may arrive in bursts, so their arrival says little about their spacing. But a camera's
    clock drifts and starts again, so it says little about the hour.
    """

    def __init__(self) -> None:
        self._origin: float | None = None  # on the monotonic clock
        self._epoch = 0.0  # the same moment, in Unix seconds
        self._time = 0.0

    def restart(self, now: float) -> float:
        """The time at the monotonic moment `now`, when no frame leads up to it."""
        if self._origin is None:
            self._origin = now
        self._time = max(self._time, now - self._origin)
        return self._time

    def advance(self, step: float, arrived: float, may_lead: bool) -> tuple[float, bool]:
        """The time of a frame `step` seconds after the last, and whether time had to leap.

        With `may_lead`, the source may be a download, which runs ahead as far as it likes.
        """
        assert self._origin is not None
        elapsed = arrived - self._origin
        lead = self._time + step - elapsed
        if lead < -_MAX_SKEW:
            return self.restart(arrived), True
        if lead > _MAX_SKEW and not may_lead:
            self._time = max(self._time, elapsed + _MAX_SKEW)
        elif lead > 0 and may_lead:
            self._time += step
        else:
            self._time += step - max(-_SLEW * step, min(lead, _SLEW * step))
        return self._time, False

    def date(self) -> datetime:
        """The latest time, as a date in the local time zone."""
        assert self._origin is not None
        epoch = time.time() - (time.monotonic() - self._origin)
        if abs(epoch - self._epoch) > _CLOCK_STEP:
            self._epoch = epoch
        return datetime.fromtimestamp(self._epoch + self._time, UTC).astimezone()
