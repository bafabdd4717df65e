"""Everything that runs on one machine: its cameras, and the delivery of their minutes."""

import contextlib
import logging
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict

import filelock

from softbio.core.errors import SoftbioError, first_line
from softbio.counting.places import Place
from softbio.faces.predictor import Predictor
from softbio.media.cameras import ask_permission
from softbio.server.cameras import Camera, Health
from softbio.server.site import Site, save_place
from softbio.server.store.database import Database, DatabaseAwayError
from softbio.server.store.outbox import Outbox

DELIVERY_SECONDS = 2.0
_REPORT_SECONDS = 30  # between reports of health, which each cost a write to the disk
_SILENT_SECONDS = 4 * _REPORT_SECONDS
_RETIRED_SECONDS = 7 * 24 * 3600  # a camera that is silent for this long has been taken down
_STOP_SECONDS = 10  # for a stuck thread, which must not keep the others' minutes from the disk
log = logging.getLogger(__name__)


class Box:
    """A site's predictor, cameras and store. Nothing is counted outside `running()`."""

    def __init__(self, site: Site) -> None:
        self.site, self.name = site, socket.gethostname()
        try:
            self.predictor = Predictor(site.model, detector=site.detector, device=site.device)
            self.predictor.detector  # noqa: B018 (a model that cannot be aligned fails here)
        except SoftbioError as error:
            raise SoftbioError(f"{site.path}: model, detector or device: {error}") from error
        self.database = Database(site.database, site.timezone)
        self.outbox = Outbox(site.path.with_suffix(".waiting.db"))
        self.cameras = {s.name: Camera(s, self.predictor, self.outbox) for s in site.cameras}
        self.database_problem: str | None = None
        self._saving = threading.Lock()
        self._stopping = threading.Event()
        self._reported, self._reported_states = -float("inf"), list[str]()

    @contextlib.contextmanager
    def running(self) -> Iterator[Box]:
        """Count until the block ends, and then store the open minutes."""
        with self._alone(), contextlib.closing(self.database), contextlib.closing(self.outbox):
            self._prepare()
            courier = threading.Thread(target=self._keep_delivering, name="courier", daemon=True)
            courier.start()
            for camera in self.cameras.values():
                camera.thread.start()
            try:
                yield self
            finally:
                for camera in self.cameras.values():
                    camera.stop()
                deadline = time.monotonic() + _STOP_SECONDS
                for camera in self.cameras.values():
                    camera.thread.join(deadline - time.monotonic())
                self._stopping.set()
                courier.join(_STOP_SECONDS)

    def move(self, camera: Camera, place: Place | None) -> None:
        """Save a camera's line or zone in the site file, and count there from now on."""
        with self._saving:
            try:
                save_place(self.site, camera.name, place)
            except OSError as error:
                raise SoftbioError(
                    f"{self.site.path.name} could not be written ({error.strerror}); "
                    "the server needs the right to write in its folder, and free space"
                ) from error
            camera.move(place)

    def health(self) -> dict[str, Health]:
        """This box's cameras as they are now, and other boxes' as they last reported."""
        cameras = {name: camera.health() for name, camera in self.cameras.items()}
        reports = []
        if not self.database_problem:  # asking would only wait for the same answer
            with contextlib.suppress(DatabaseAwayError):
                reports = list(self.database.reports())
        for report in reversed(reports):
            age = time.time() - report.reported
            if self.database.is_file and age >= _SILENT_SECONDS:  # taken out of the site file
                continue
            if report.name not in cameras and age < _SILENT_SECONDS:
                cameras[report.name] = Health(**report.health)
            elif report.name not in cameras and age < _RETIRED_SECONDS:
                hint = f"{report.box} has not reported it for {age / 60:.0f} minutes"
                cameras[report.name] = Health("silent", hints=[hint])
            elif age < _SILENT_SECONDS and report.box != self.name:
                hint = f"{report.box} has a camera of this name too, and they add up; rename one"
                cameras[report.name].hints = [*cameras[report.name].hints, hint]
        return cameras

    def camera_names(self) -> list[str]:
        """Every camera that has written to the database, or will from this box."""
        return sorted({*self.cameras, *(report.name for report in self.database.reports())})

    def problems(self) -> list[str]:
        """What keeps minutes from being stored."""
        problems = []
        if self.database_problem:
            problems.append(f"{self.database_problem}; minutes wait on this box until it is back")
        if self.outbox.disk_problem:
            problems.append(
                f"this box's disk cannot be written ({self.outbox.disk_problem}); "
                "minutes wait in memory, so free some space before stopping the server"
            )
        return problems

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        try:
            lock = filelock.FileLock(self.site.path.with_suffix(".lock")).acquire(blocking=False)
        except filelock.Timeout as error:
            raise SoftbioError(
                f"{self.site.path} is already being served, and a second server would count "
                "everyone twice; stop the first"
            ) from error
        with lock:
            yield

    def _prepare(self) -> None:
        """Stop at what waiting will not mend."""
        for settings in self.site.cameras:
            ask_permission(settings.source)
        try:
            self.database.prepare()
        except DatabaseAwayError as error:
            if self.database.is_file and not error.is_disk_full:
                raise SoftbioError(
                    f"{self.site.path}: database: {error}; name a file in a folder that exists "
                    "and may be written"
                ) from error

    def _keep_delivering(self) -> None:
        self._deliver()
        while not self._stopping.wait(DELIVERY_SECONDS):
            self._deliver()
        self._deliver()

    def _deliver(self) -> None:
        try:
            self.outbox.deliver(self.database)
            self._report()
        except Exception as error:  # whatever it is, the minutes are kept and this is tried again
            if not self.database_problem:
                log.warning("%s; minutes wait on this box", first_line(error))
            self.database_problem = first_line(error)
        else:
            if self.database_problem:
                log.info("The database is back, and has every minute.")
            self.database_problem = None

    def _report(self) -> None:
        health = {name: asdict(camera.health()) for name, camera in self.cameras.items()}
        states = [camera["state"] for camera in health.values()]
        is_due = time.monotonic() - self._reported > _REPORT_SECONDS
        if is_due or states != self._reported_states or self.database_problem:
            self.database.report(self.name, health)
            self._reported, self._reported_states = time.monotonic(), states
