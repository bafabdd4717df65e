"""Cameras that are plugged into this machine, named by their index."""

import sys
import threading
import time
from collections.abc import Iterator

import cv2

from softbio.core.errors import UnreadableError
from softbio.media.clocks import StampClock
from softbio.media.frames import ArrayPicture, Shot
from softbio.media.sources import is_camera

_MACOS_ADVICE = "; allow it under System Settings, Privacy & Security, Camera, and start again"


def ask_permission(source: str) -> None:
    """Let macOS ask whether the camera `source` may be used, which it does on the main thread only.

    This does nothing on other systems or threads, or for other sources.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    if sys.platform == "darwin" and on_main_thread and is_camera(source):
        cv2.VideoCapture(int(source)).release()


class CameraReader:
    live, may_be_download, recorded = True, False, None

    def __init__(self, index: int) -> None:
        self._index = index

    def read(self) -> Iterator[Shot]:
        camera = cv2.VideoCapture(self._index)
        clock = StampClock(0, live=True, keep_holes=True)
        try:
            while True:
                grabbed, pixels = camera.read()
                if not grabbed:
                    advice = _MACOS_ADVICE if sys.platform == "darwin" else ""
                    raise UnreadableError(f"the camera gives no picture{advice}")
                yield Shot(ArrayPicture(pixels, bgr=True), *clock.tick(time.monotonic()))
        finally:
            camera.release()
