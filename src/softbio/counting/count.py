"""`count`: anonymous totals for recordings, cameras and photos."""

import contextlib
import logging
import os
import queue
import threading
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace

from softbio.core.errors import SoftbioError, UnreadableError
from softbio.core.files import PathLike
from softbio.core.progress import track
from softbio.counting.counter import Counter, Window, check_every, size_warnings
from softbio.counting.places import Place, PlaceLike, choose_place
from softbio.counting.stream import Sources, as_list, find_sources
from softbio.counting.totals import Totals
from softbio.faces.predictor import Predictor, PredictorLike, as_predictor
from softbio.media.cameras import ask_permission
from softbio.media.sources import is_camera, is_url, is_video
from softbio.media.video import Video

log = logging.getLogger(__name__)


def count(
    source: Sources,
    predictor: PredictorLike = None,
    *,
    every: float = 60,
    line: PlaceLike = None,
    zone: PlaceLike = None,
    ca_file: PathLike | None = None,
) -> Generator[Window]:
    """Count people, as `softbio count` does. No picture, and nothing about one person, is kept.

    Args:
        source: Videos, folders, globs, cameras' indices and addresses: one, or a list. Files are
            counted one after another, and cameras all at once, until the generator is closed.
        predictor: A `Predictor` or a model's name.
        every: The seconds in a window.
        line: `(x1, y1, x2, y2)` in fractions of the frame, to count crossings of that line.
        zone: `[(x, y), ...]` in fractions of the frame, to count entries into that polygon.
        ca_file: A PEM file of certificates to trust for `rtsps` and `https`.

    Returns:
        A `Window` for each `every` seconds of each video, and one for each folder of photos.
    """
    check_every(every)
    place, predictor = choose_place(line, zone), as_predictor(predictor)
    photo_sets, paths = _sort_sources(as_list(source))
    if place and not paths:
        raise SoftbioError("a line or zone needs video, and there are only photos")
    if place and photo_sets:
        log.warning("the photos are left out: a line or zone needs video")
        photo_sets = {}
    if paths and predictor.crops:
        raise SoftbioError("--crops is for pictures; leave it out for video")
    if not predictor.crops:
        predictor.detector  # noqa: B018 (a model that cannot be aligned fails before any output)
    videos = {
        path: Video(path, predictor.threads, wait=True, ca_file=ca_file, every_frame=False)
        for path in paths
    }
    files = [_count_photos(name, photos, predictor) for name, photos in photo_sets.items()]
    cameras: list[Generator[Window]] = []
    for path, video in videos.items():
        ask_permission(path)
        windows = _count_video(video, predictor, every, place)
        (cameras if is_url(path) or is_camera(path) else files).append(windows)
    streams = [*cameras, _in_turn(files)] if files else cameras
    return streams[0] if len(streams) == 1 else _at_once(streams, videos.values())


def _sort_sources(sources: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Each folder's or glob's photos by its name, and all the videos."""
    if not sources:
        raise SoftbioError("give a video, a camera or a folder to count")
    photo_sets: dict[str, dict[str, None]] = {}
    videos: dict[str, None] = {}
    for source in sources:
        # A shell turns *.jpg into many names, which are still one set of photos.
        loose = len(sources) > 1 and os.path.isfile(source)
        name = (os.path.dirname(source) or os.curdir) if loose else source
        for path in find_sources(source):
            (videos if is_video(path) else photo_sets.setdefault(name, {}))[path] = None
    return {name: list(photos) for name, photos in photo_sets.items()}, list(videos)


def _count_photos(name: str, paths: list[str], predictor: Predictor) -> Generator[Window]:
    totals, unreadable = Totals(), 0
    for result in track(predictor.predict_many(paths), "Counting", len(paths)):
        if result.error:
            log.warning("%s: %s", result.source, result.error)
            unreadable += 1
        for face in result.faces:
            totals.add_face(face.probabilities, face.box[3], predictor.model.info)
    for message in size_warnings(totals):
        log.warning("%s: %s", name, message)
    yield Window(name, totals, unreadable=unreadable, photos=len(paths) - unreadable)


def _count_video(
    video: Video, predictor: Predictor, every: float, place: Place | None
) -> Generator[Window]:
    counter = Counter(predictor, video.name, every, place)
    failed, interrupt, warned = False, None, 0

    def warn() -> None:
        nonlocal warned
        if len(messages := counter.warnings()) > warned:
            warned = len(messages)
            log.warning("%s: %s", video.name, "; also, ".join(messages))

    try:
        with contextlib.closing(video.events()) as events:
            for event in track(events, video.name):
                counter.live = video.live  # an address may turn out to be a file
                for window in counter.update(event):
                    yield window
                    if video.live:
                        warn()
    except UnreadableError as error:
        log.warning("%s: %s", video.name, error)
        failed = True
    except KeyboardInterrupt as error:  # the usual end of a live count: give what there is
        interrupt = error
    windows = counter.close()
    warn()
    if failed:
        last = windows.pop() if windows else Window(video.name, Totals(), 0, 0)
        windows.append(replace(last, unreadable=1))
    yield from windows
    if interrupt:
        raise interrupt


def _in_turn(streams: list[Generator[Window]]) -> Generator[Window]:
    for stream in streams:
        yield from stream


def _at_once(streams: list[Generator[Window]], videos: Iterable[Video]) -> Generator[Window]:
    """The windows of all `streams` as they come, each counted on a thread of its own."""
    arrivals: queue.SimpleQueue[Window | BaseException | None] = queue.SimpleQueue()
    running = len(streams)

    def pump(stream: Iterator[Window]) -> None:
        try:
            for window in stream:
                arrivals.put(window)
        except Exception as error:  # raised again on the caller's thread
            arrivals.put(error)
        finally:
            arrivals.put(None)

    for stream in streams:
        threading.Thread(target=pump, args=(stream,), daemon=True).start()
    ending: BaseException | None = None
    try:
        while running:
            try:
                item = arrivals.get(timeout=1)  # on Windows, Ctrl-C waits for this to return
            except queue.Empty:
                continue
            except KeyboardInterrupt as interrupt:
                if ending:
                    raise
                item = interrupt
            if item is None:
                running -= 1
            elif isinstance(item, Window):
                yield item
            else:  # the other sources still give their open windows
                ending = ending or item
                for video in videos:
                    video.stop()
    finally:
        for video in videos:
            video.stop()
    if ending:
        raise ending
