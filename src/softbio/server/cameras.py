"""One camera: its thread, its health, and how it gives way under load."""

import logging
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.counting.counter import Counter, Window, size_warnings
from softbio.counting.places import Place
from softbio.counting.totals import Totals
from softbio.faces.predictor import Predictor
from softbio.media.frames import Frame
from softbio.media.sources import is_camera, is_url
from softbio.media.video import Video
from softbio.server.periods import MINUTE
from softbio.server.site import CameraSettings
from softbio.server.stills import blurred_jpeg
from softbio.server.store.outbox import Outbox

State = Literal["starting", "live", "slowed", "down", "silent"]
RESTART_SECONDS = 5.0  # after a crash; soon enough to lose little, without spinning
_STALL_SECONDS = 15  # longer than a stream's timeout, and than an HLS segment
_RECENT_MINUTES = 30  # with faces in them, on which a hint about their size rests
log = logging.getLogger(__name__)


@dataclass
class Health:
    """How a camera is. `silent` means that the box which runs it has stopped reporting."""

    state: State
    frames_per_second: float = 0
    hints: list[str] = field(default_factory=list)

    @property
    def is_up(self) -> bool:
        """Whether frames are arriving."""
        return self.state in ("live", "slowed")


class Throttle:
    """Finds how often a camera may be searched, from how busy its thread is.

    A thread that shares its core takes longer over the same work, so this feels every kind of load.
    """

    PERIOD = 3.0  # seconds between decisions; it spans a crowd's burst of work
    BUSY, IDLE = 0.9, 0.5  # shares of the time; between them nothing changes, so it does not hunt
    SHORTEST, LONGEST = 0.25, 1.0  # seconds between searches; past a second, tracks fall apart
    FACTOR = 1.25

    def __init__(self, now: float) -> None:
        self.interval = 0.0
        self.frames_per_second = 0.0
        self._since, self._busy, self._frames = now, 0.0, 0

    def record(self, began: float, ended: float) -> bool:
        """Note the work on one frame, in monotonic seconds. Returns whether it decided anew."""
        self._busy += ended - began
        self._frames += 1
        if (elapsed := ended - self._since) < self.PERIOD:
            return False
        if self._busy > self.BUSY * elapsed:
            self.interval = min(max(self.interval * self.FACTOR, self.SHORTEST), self.LONGEST)
        elif self._busy < self.IDLE * elapsed:
            self.interval = self.interval / self.FACTOR if self.interval > self.SHORTEST else 0
        self.frames_per_second = self._frames / elapsed
        self._since, self._busy, self._frames = ended, 0.0, 0
        return True


class Camera:
    """Counts one source on a thread of its own, and starts again after any failure.

    Args:
        settings: Its part of the site file.
        predictor: Shared with the other cameras.
        outbox: Where each finished minute goes.
    """

    def __init__(self, settings: CameraSettings, predictor: Predictor, outbox: Outbox) -> None:
        self.name, self.place = settings.name, settings.place
        self.counted = Totals()  # in finished minutes, since the server started
        self.crashes = 0
        self.throttle = Throttle(time.monotonic())
        self._settings, self._predictor, self._outbox = settings, predictor, outbox
        self._counter = self._new_counter()
        self._video: Video | None = None
        self._frame: Frame | None = None
        self._frame_arrived = time.monotonic()
        self._problem: str | None = None
        self._hints: list[str] = []
        self._recent: deque[Totals] = deque(maxlen=_RECENT_MINUTES)
        self._lock = threading.Lock()  # over the counter, and frames' conversion
        self._stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, name="camera", daemon=True)

    def stop(self) -> None:
        """Ask the thread to hand over its open minute and end."""
        self._stopping.set()
        if self._video:
            self._video.stop()

    def health(self) -> Health:
        """Never waits for the camera's thread, which may be stuck."""
        stalled = time.monotonic() - self._frame_arrived > _STALL_SECONDS
        if self._problem or stalled:
            cause = self._problem or "no picture is arriving"
            return Health("down", hints=[f"{cause}; it is tried again until it is back"])
        if self._frame is None:
            return Health("starting")
        rate = round(self.throttle.frames_per_second, 1)
        if interval := self.throttle.interval:
            hint = (
                f"this box is overloaded, so faces are searched for only every {interval:.2f} s "
                "and quick walkers may be missed; use the camera's smaller stream, or fewer cameras"
            )
            return Health("slowed", rate, [hint, *self._hints])
        return Health("live", rate, self._hints)

    def running(self) -> Totals:
        """Everything since the counter last started, the open minute included."""
        with self._lock:
            return self._counter.running

    def move(self, place: Place | None) -> None:
        """Count at another line or zone from now on."""
        with self._lock:
            self.place = self._counter.place = place

    def still(self) -> bytes:
        """The newest picture as a JPEG, with faces blurred."""
        if not self._lock.acquire(timeout=2):
            raise SoftbioError("the camera is too busy to give a picture")
        try:
            if self._frame is None:
                raise SoftbioError("the camera gives no picture now")
            image, boxes = self._frame.image, np.array(self._counter.boxes()).reshape(-1, 4)
        finally:
            self._lock.release()
        return blurred_jpeg(image, boxes, self._predictor)

    def _new_counter(self) -> Counter:
        return Counter(self._predictor, source=self.name, every=MINUTE, place=self.place)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                try:
                    self._watch()
                finally:
                    self._close()
            except Exception as error:
                self._crashed(error)
            self._stopping.wait(RESTART_SECONDS)

    def _watch(self) -> None:
        source, ca_file = self._settings.source, self._settings.ca_file
        is_file = not is_url(source) and not is_camera(source)
        video = self._video = Video(
            source, wait=True, loop=is_file, ca_file=ca_file, every_frame=False
        )
        video.name = self.name  # any part of an address may be a secret
        if self._stopping.is_set():
            return
        with closing(video.events()) as events:
            for event in events:
                if not video.live:  # it would be counted again and again, as fast as it loads
                    raise SoftbioError("its address is a recording; download it, and name the file")
                if isinstance(event, Frame):
                    self._count(event)
                    continue
                with self._lock:
                    self._problem, self._frame = event.cause, None
                    self._hand_over(self._counter.update(event))

    def _count(self, frame: Frame) -> None:
        self._frame_arrived = began = time.monotonic()
        with self._lock:
            self._hand_over(self._counter.update(frame))
            self._problem, self._frame = None, frame
            if not self.throttle.record(began, time.monotonic()):
                return
            if self.throttle.interval and not self._counter.min_interval:
                log.warning("%s: this box is overloaded, so it is searched less often", self.name)
            self._counter.min_interval = self.throttle.interval
            self._hints = self._recent_warnings()

    def _recent_warnings(self) -> list[str]:
        """The counter judges face sizes over its whole life, but a camera gets moved or zoomed."""
        if not self._recent:
            return self._counter.warnings()
        outdated = size_warnings(self._counter.running)
        others = [warning for warning in self._counter.warnings() if warning not in outdated]
        return size_warnings(sum(self._recent, Totals())) + others

    def _close(self) -> None:
        with self._lock:
            finished, self._counter, self._frame = self._counter, self._new_counter(), None
            self._hand_over(finished.close())

    def _hand_over(self, windows: Iterable[Window]) -> None:
        for window in windows:
            assert window.time  # every frame was given a clock
            self._outbox.put(self.name, int(window.time.timestamp()), window.totals)
            self.counted += window.totals
            if window.faces or window.too_small:
                self._recent.append(window.totals)

    def _crashed(self, error: Exception) -> None:
        self.crashes += 1
        problem = str(error)
        if not isinstance(error, SoftbioError):  # another library's message may hold the address
            place = traceback.extract_tb(error.__traceback__)[-1]
            problem = f"it crashed with {type(error).__name__} in {place.name}, line {place.lineno}"
        if problem != self._problem:
            log.error("%s: %s; starting it again", self.name, problem)
        self._problem = problem
