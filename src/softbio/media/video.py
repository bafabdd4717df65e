"""Frames from a file, a camera or a stream, decoded on a thread of their own."""

import functools
import logging
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from softbio.core.errors import UnreadableError
from softbio.media.images import MAX_PIXELS
from softbio.media.sources import is_camera, is_url, public_name

TIMEOUT = 5.0  # seconds of silence after which a stream counts as broken
PATIENCE = 300.0  # seconds for which a broken stream is tried again
_NETWORK = {
    "protocol_whitelist": "http,https,rtsp,rtsps,rtp,tcp,udp,tls,crypto",
    "rtsp_transport": "tcp",
}
_LOCAL = {"protocol_whitelist": "file"}  # a playlist on disk must not reach the network
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Frame:
    time: float  # seconds from the start
    convert: Callable[[], np.ndarray]  # most frames are never looked at, so this is put off

    @functools.cached_property
    def image(self) -> np.ndarray:
        """Upright RGB."""
        return self.convert()


class Video:
    """A file gives every frame. A live source gives only its newest, and outlasts breaks."""

    def __init__(self, source: str, threads: int = 1) -> None:
        self.name = public_name(source)
        self.live = is_camera(source)  # a URL is live too, once it turns out to have no end
        self._source, self._threads = source, threads
        self._stop = threading.Event()

    def __iter__(self) -> Generator[Frame, None, None]:
        waiting: queue.Queue[Frame | Exception | None] = queue.Queue(4)
        threading.Thread(target=self._fill, args=(waiting,), daemon=True).start()
        try:
            while True:
                item = waiting.get()
                while self.live and isinstance(item, Frame) and not waiting.empty():
                    item = waiting.get()
                if isinstance(item, Exception):
                    raise item
                if item is None:
                    return
                yield item
        finally:
            self._stop.set()

    def _fill(self, waiting: queue.Queue[Frame | Exception | None]) -> None:
        def put(item: Frame | Exception | None) -> bool:
            while not self._stop.is_set():
                try:
                    waiting.put(item, timeout=0 if self.live else 0.2)
                    return True
                except queue.Full:
                    if self.live:
                        with waiting.mutex:
                            waiting.queue.clear()
            return False

        try:
            if all(map(put, self._reconnecting())):
                put(None)
        except Exception as error:  # handed to the reader's thread, which raises it
            put(error)

    def _reconnecting(self) -> Iterator[Frame]:
        began, last, broken = None, 0.0, False
        while not self._stop.is_set():
            try:
                for frame in self._camera() if is_camera(self._source) else self._decode():
                    last, broken = time.monotonic(), False
                    began = began or last
                    yield Frame(last - began, frame.convert) if self.live else frame
                cause = "it ended"
                if began and not self.live:
                    return
            except (av.FFmpegError, OSError) as error:
                cause = error.strerror or "no answer"  # the full text would repeat the URL
            if not began:
                raise UnreadableError(f"no video could be read: {cause}")
            if not self.live:
                raise UnreadableError(f"cut off or damaged: {cause}")
            if time.monotonic() - last > PATIENCE:
                raise UnreadableError(f"lost for {PATIENCE:.0f} s: {cause}")
            if not broken:
                log.warning("%s broke off (%s); reconnecting", self.name, cause)
            broken = True
            self._stop.wait(0.5)

    def _camera(self) -> Iterator[Frame]:
        camera = cv2.VideoCapture(int(self._source))
        try:
            while (grabbed := camera.read())[0]:
                yield Frame(0, functools.partial(cv2.cvtColor, grabbed[1], cv2.COLOR_BGR2RGB))
            raise OSError(0, "the camera gives no picture")
        finally:
            camera.release()

    def _decode(self) -> Iterator[Frame]:
        remote = is_url(self._source)
        address, options = (self._source, _NETWORK) if remote else (f"file:{self._source}", _LOCAL)
        with av.open(address, options=options, timeout=TIMEOUT if remote else None) as container:
            if not container.streams.video:
                raise OSError(0, "it has no pictures")
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise OSError(0, "its frames are past the pixel limit")
            self.live |= remote and not container.duration
            stream.thread_type, stream.thread_count = (
                "SLICE" if self.live else "AUTO",
                self._threads,
            )
            convert = functools.partial(_upright, VideoReformatter())
            gap, first, now = 1 / float(stream.average_rate or 25), None, None
            for packet in container.demux(stream):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:  # the next whole frame mends the picture
                    continue
                for frame in frames:
                    stamp = (
                        frame.time if frame.time is not None else 0.0 if now is None else now + gap
                    )
                    first = stamp if first is None else first
                    now = stamp if now is None else max(stamp, now)
                    yield Frame(now - first, functools.partial(convert, frame))
            promised = _duration(container, stream)
            if first is not None and now is not None and now - first < promised - max(1, 2 * gap):
                raise OSError(0, f"it stops after {now - first:.1f} of {promised:.1f} s")


def _duration(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # The file's own length may be that of a longer sound track.
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


def _upright(reformatter: VideoReformatter, frame: av.VideoFrame) -> np.ndarray:
    pixels = reformatter.reformat(frame, format="rgb24").to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
