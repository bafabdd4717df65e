"""The frames that wait between a decoding thread and their reader."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator

_CAPACITY = 8  # frames; rides out a reader's pause of a quarter of a second, in 25 MB at 1080p
_CATCH_UP = 0.9  # a reader must be this much faster than real time, so that a delay wears off
_STALE = 0.5  # seconds past its due time, after which a frame gives way to a newer one


class Backlog[T]:
    """A short queue that drops live frames only when their reader is slower than real time.

    Each live frame earns the reader as much time as it lasts. So a burst of six seconds of video
    may take nearly six seconds to read, while a reader that lags a camera skips to the present.
    """

    def __init__(self) -> None:
        self._items: deque[tuple[T, float]] = deque()  # each with its due time
        self._changed = threading.Condition()
        self._due = 0.0
        self._closed = False

    def put(self, item: T, lasts: float | None = None) -> None:
        """Add a live frame that `lasts` some seconds or, without that, an item that is never stale."""
        with self._changed:
            due, timeout = math.inf, None
            if lasts is not None:
                now = time.monotonic()
                due = self._due = max(self._due + _CATCH_UP * lasts, now)
                timeout = due - now
            if not self._changed.wait_for(self._has_room, timeout):
                self._items.popleft()
            if not self._closed:
                self._items.append((item, due))
                self._changed.notify_all()

    def take(self, timeout: float) -> Iterator[T | None]:
        """The items until the queue is closed, and None after each `timeout` seconds without one."""
        while True:
            item = None
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closed, timeout)
                while len(self._items) > 1 and self._items[0][1] < time.monotonic() - _STALE:
                    self._items.popleft()
                if self._items:
                    item = self._items.popleft()[0]
                    self._changed.notify_all()
                elif self._closed:
                    return
            yield item

    def close(self, discard: bool = False) -> None:
        """Accept no more items. With `discard`, drop those that wait."""
        with self._changed:
            self._closed = True
            if discard:
                self._items.clear()
            self._changed.notify_all()

    def _has_room(self) -> bool:
        return self._closed or len(self._items) < _CAPACITY
