"""`count`: anonymous totals. No picture, and nothing about one person, is kept or written."""

import contextlib
import logging
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from softbio.core.errors import SoftbioError, UnreadableError
from softbio.core.files import PathLike
from softbio.core.progress import track
from softbio.core.tasks import AGE_BANDS, band_name, band_probabilities
from softbio.counting.shares import female_share
from softbio.faces.predictor import Predictor
from softbio.media.sources import is_video
from softbio.media.video import Video
from softbio.runtime.model import ModelInfo, Probabilities
from softbio.tracking.stream import find_sources
from softbio.tracking.tracker import LOST_SECONDS, Track, Tracker

MIN_FACE = 24  # pixels tall; smaller faces are counted apart, and not judged
AGE_COLUMNS = [f"age_{band_name(band).replace('-', '_').replace('+', '_up')}" for band in AGE_BANDS]
COLUMNS = [
    "start",
    "end",
    "faces",
    "female_share",
    "female_low",
    "female_high",
    "too_small",
    *AGE_COLUMNS,
]
log = logging.getLogger(__name__)


@dataclass
class Window:
    """Totals for a stretch of video, in seconds, or for a set of photos."""

    info: ModelInfo = field(repr=False)
    start: float | None = None
    end: float | None = None
    faces: int = 0
    too_small: int = 0
    called_female: int = 0
    ages: np.ndarray = field(default_factory=lambda: np.zeros(len(AGE_BANDS)))  # expected counts
    unreadable: int = 0

    def add(self, height: float, probabilities: Probabilities) -> None:
        if height < MIN_FACE:
            self.too_small += 1
            return
        self.faces += 1
        if "gender" in probabilities:
            self.called_female += int(probabilities["gender"][0] >= 0.5)
        if "age" in probabilities:
            self.ages += band_probabilities(probabilities["age"], AGE_BANDS)

    def row(self) -> dict[str, Any]:
        tasks = {task.name for task in self.info.tasks}
        row: dict[str, Any] = dict.fromkeys(COLUMNS) | {
            "faces": self.faces,
            "too_small": self.too_small,
        }
        if self.start is not None and self.end is not None:
            row |= {"start": round(self.start, 3), "end": round(self.end, 3)}
        if self.faces and "gender" in tasks:
            share = female_share(self.called_female, self.faces, self.info.gender_rates)
            row |= dict(zip(COLUMNS[3:6], np.round(share, 3).tolist(), strict=True))
        if "age" in tasks:
            row |= dict(zip(AGE_COLUMNS, self.ages.round(1).tolist(), strict=True))
        return row


def count(
    source: PathLike | int, predictor: Predictor | None = None, *, every: float = 60
) -> Generator[Window, None, None]:
    """Totals for each `every` seconds of a video, camera or stream, or one for a folder of photos."""
    if not 1 <= every < float("inf"):
        raise SoftbioError(f"--every must be at least 1 second, not {every}")
    predictor = predictor or Predictor()
    found = find_sources(source)
    predictor.detector  # noqa: B018 (a model that cannot be aligned fails before any output)
    if len(found) == 1 and is_video(found[0]):
        return _video(found[0], predictor, every)
    photos = [path for path in found if not is_video(path)]
    if not photos:
        raise SoftbioError(f"{source} holds videos and no photos; count one video at a time")
    if len(photos) < len(found):
        log.warning("%s videos are left out; count them one at a time", len(found) - len(photos))
    return _photos(photos, predictor)


def _photos(paths: list[str], predictor: Predictor) -> Generator[Window, None, None]:
    window = Window(predictor.model.info)
    for result in track(predictor.predict_many(paths), "Counting", len(paths)):
        if result.error:
            log.warning("%s: %s", result.source, result.error)
            window.unreadable += 1
        for face in result.faces:
            window.add(face.box[3], face.probabilities)
    yield window


def _video(source: str, predictor: Predictor, every: float) -> Generator[Window, None, None]:
    """A track counts in the window in which it began, with what is known when that one closes."""
    video, tracker = Video(source, predictor.threads), Tracker(predictor)
    window = Window(predictor.model.info, 0, every)
    ended: list[Track] = []
    index, now = 0, None

    def close() -> Window:
        nonlocal window, index, ended
        done = window
        for own in (*ended, *tracker.tracks):
            if own.number and own.probabilities and own.first_seen // every == index:
                done.add(own.tallest, own.probabilities)
        ended, index = [own for own in ended if own.first_seen // every > index], index + 1
        window = Window(done.info, index * every, (index + 1) * every)
        return done

    stopped: BaseException | None = None
    try:
        with contextlib.closing(iter(video)) as frames:
            for frame in track(frames, video.name):
                ended += tracker.update(frame)
                now = frame.time
                while now >= (index + 1) * every + LOST_SECONDS:  # late arrivals are judged by then
                    yield close()
    except UnreadableError as error:
        log.warning("%s: %s", video.name, error)
        window.unreadable = 1
    except KeyboardInterrupt as interrupt:  # the usual end of a live count: write what there is
        stopped = interrupt
    while (now is not None and index * every <= now) or window.unreadable:
        window.end = min((index + 1) * every, now or 0)
        yield close()
    if stopped:
        raise stopped
