"""Frames from a file, a camera or a stream, decoded on a thread of their own."""

import logging
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol

from softbio.core.errors import UnreadableError
from softbio.core.files import PathLike
from softbio.media.backlog import Backlog
from softbio.media.cameras import CameraReader, ask_permission
from softbio.media.certificates import check_ca_file
from softbio.media.clocks import LiveClock
from softbio.media.decoding import StreamReader
from softbio.media.frames import Frame, Outage, Shot
from softbio.media.sources import is_camera, public_name

PATIENCE = 300.0  # seconds for which a lost source is tried again, unless it is waited for
HEARTBEAT = 1.0  # seconds between the reports of an outage
_FIRST_RETRY, _SLOWEST_RETRY = 0.5, 4.0  # seconds; the pause doubles from one to the other
_UNSEEN = 2.0  # seconds of dropped frames in which someone can pass unseen
_LOOP_STEP = 0.04  # seconds between a looped file's last frame and its first
log = logging.getLogger(__name__)


class Reader(Protocol):
    """The attributes are right by the time that `read` gives a shot."""

    @property
    def live(self) -> bool: ...

    @property
    def may_be_download(self) -> bool: ...

    @property
    def recorded(self) -> datetime | None: ...

    def read(self) -> Iterator[Shot]: ...


@dataclass(frozen=True)
class _Arrival:
    shot: Shot
    number: int  # counts all shots, so that dropped ones show
    stretch: int  # counts gaps, so that a dropped shot does not take its gap with it
    arrived: float  # on the monotonic clock


@dataclass(frozen=True)
class _Loss:
    cause: str


_Item = _Arrival | _Loss | Exception


class Video:
    """A file gives every frame. A live source outlasts breaks, and never lets its reader lag.

    Args:
        source: A file, a camera's index, or an RTSP or HTTP address.
        threads: How many threads decode it.
        wait: Wait for a live source that is down at the start, and never give a lost one up.
        loop: Play a file for ever and in real time, as a stand-in for a camera.
        ca_file: A PEM file of certificates to trust in place of the system's.
        every_frame: With False, some frames of fast video are not decoded, which saves time.
            About six a second, or more, remain.

    A Video is read once. Reading raises UnreadableError when a file cannot be opened or is cut off,
    and when a live source is given up.
    """

    def __init__(
        self,
        source: str,
        threads: int = 1,
        *,
        wait: bool = False,
        loop: bool = False,
        ca_file: PathLike | None = None,
        every_frame: bool = True,
    ) -> None:
        if ca_file:
            check_ca_file(ca_file)
        self.name = public_name(source)
        self._source, self._wait, self._loop = source, wait, loop
        self._reader: Reader = (
            CameraReader(int(source))
            if is_camera(source)
            else StreamReader(source, threads, ca_file, every_frame)
        )
        self._backlog: Backlog[_Item] = Backlog()
        self._stopped = threading.Event()

    @property
    def live(self) -> bool:
        """An address counts as live until it turns out to have an end, before its first frame."""
        return self._loop or self._reader.live

    def stop(self) -> None:
        """End the reading at once. Any thread may call this."""
        self._stopped.set()
        self._backlog.close(discard=True)

    def __iter__(self) -> Generator[Frame]:
        with closing(self.events()) as events:
            yield from (event for event in events if isinstance(event, Frame))

    def events(self) -> Generator[Frame | Outage]:
        """The frames and, every second while a live source is down, an Outage."""
        ask_permission(self._source)
        thread = threading.Thread(target=self._fill, name="softbio-video", daemon=True)
        thread.start()
        try:
            yield from self._timed()
        finally:
            self.stop()
            thread.join(HEARTBEAT)  # one that waits on a silent network ends at its timeout

    def _timed(self) -> Iterator[Frame | Outage]:
        clock = LiveClock()
        previous: _Arrival | None = None
        outage: Outage | None = None  # the latest
        loss: _Loss | None = None
        for item in self._backlog.take(HEARTBEAT):
            if isinstance(item, Exception):
                raise item
            if isinstance(item, _Arrival):
                if self.live:
                    yield self._live_frame(item, previous, clock)
                else:
                    yield self._recorded_frame(item.shot, outage)
                previous, loss = item, None
            elif loss := item or loss:
                outage = Outage(clock.restart(time.monotonic()), clock.date(), loss.cause)
                yield outage

    def _recorded_frame(self, shot: Shot, outage: Outage | None) -> Frame:
        """A file whose server was down at first runs on from that `outage`."""
        start, date = (outage.time, outage.clock) if outage else (0.0, self._reader.recorded)
        date = date and date + timedelta(seconds=shot.position)
        return Frame(start + shot.position, shot.picture, date, shot.after_gap)

    def _live_frame(self, arrival: _Arrival, previous: _Arrival | None, clock: LiveClock) -> Frame:
        if previous is None or arrival.stretch != previous.stretch:
            seconds, after_gap = clock.restart(arrival.arrived), True
        else:
            step = arrival.shot.position - previous.shot.position
            seconds, after_gap = clock.advance(step, arrival.arrived, self._reader.may_be_download)
            after_gap |= arrival.number > previous.number + 1 and step > _UNSEEN
        return Frame(seconds, arrival.shot.picture, clock.date(), after_gap)

    def _fill(self) -> None:
        """The decoding thread."""
        number = stretch = 0
        position = 0.0
        try:
            for item in self._reconnecting():
                if self._stopped.is_set():
                    break
                if isinstance(item, _Loss):
                    self._backlog.put(item)
                    continue
                number, stretch = number + 1, stretch + item.after_gap
                step, position = 0.0 if item.after_gap else item.position - position, item.position
                arrival = _Arrival(item, number, stretch, time.monotonic())
                self._backlog.put(arrival, step if self.live else None)
        except Exception as error:  # handed to the reader's thread, which raises it
            self._backlog.put(error)
        finally:
            self._backlog.close()

    def _reconnecting(self) -> Iterator[Shot | _Loss]:
        began, lost_at, pause = False, None, _FIRST_RETRY
        logged: set[str] = set()  # the causes of this outage so far
        while True:
            try:
                for shot in self._looped() if self._loop else self._reader.read():
                    if lost_at is not None:
                        away = time.monotonic() - lost_at
                        log.info("%s is back at %s, after %.0f s", self.name, _now(), away)
                        lost_at, pause, logged = None, _FIRST_RETRY, set()
                    began = True
                    yield shot
                return
            except UnreadableError as error:
                cause = str(error)
            if not began and not (self._wait and self._reader.live):
                raise UnreadableError(f"no video could be read: {cause}")
            if not self.live:
                raise UnreadableError(f"cut off or damaged: {cause}")
            if lost_at is None:
                lost_at = time.monotonic()
            elif not self._wait and time.monotonic() - lost_at > PATIENCE:
                raise UnreadableError(f"lost for {PATIENCE:.0f} s: {cause}")
            if cause not in logged and not self._stopped.is_set():
                log.warning("%s is down at %s (%s); trying again", self.name, _now(), cause)
                logged.add(cause)
                yield _Loss(cause)
            if self._stopped.wait(pause):
                return
            pause = min(2 * pause, _SLOWEST_RETRY)

    def _looped(self) -> Iterator[Shot]:
        """The file again and again, each shot at its moment."""
        start, offset = time.monotonic(), 0.0
        while True:
            position = offset
            for shot in self._reader.read():
                position = offset + shot.position
                self._stopped.wait(start + position - time.monotonic())
                yield Shot(shot.picture, position, shot.after_gap and not 0 < offset == position)
            offset = position + _LOOP_STEP


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
