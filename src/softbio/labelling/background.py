"""Compute a pool's features on a thread, the most needed first."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from softbio.core.errors import first_line
from softbio.labelling.pool import Pool

_CHUNK = 32  # images described between two looks at what is needed most
_IDLE = 0.5  # seconds
_PATIENCE = 10  # seconds to wait at the end; a download may take longer, and can be cut off
log = logging.getLogger(__name__)


class Background:
    """Describes every image of a pool, for as long as `running` lasts.

    Args:
        pool: The images. They are taken from the end, so put those that matter least first.
        urgent: Gives the images that should go before all others.
        caught_up: Called whenever the last of those has been described.
    """

    def __init__(
        self, pool: Pool, urgent: Callable[[], list[int]], caught_up: Callable[[], None]
    ) -> None:
        self._pool, self._urgent, self._caught_up = pool, urgent, caught_up
        self._allowed, self._ended = threading.Event(), threading.Event()
        self._allowed.set()
        self.problem: str | None = None  # why it gave up

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._work, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._ended.set()
            self._allowed.set()
            thread.join(_PATIENCE)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the processor to something else."""
        self._allowed.clear()
        try:
            yield
        finally:
            self._allowed.set()

    def _work(self) -> None:
        try:
            while self._allowed.wait() and not self._ended.is_set():
                waiting = ~self._pool.described & ~self._pool.dropped
                if not waiting.any():
                    self._ended.wait(_IDLE)  # another task may need other features
                    continue
                urgent = [index for index in self._urgent() if waiting[index]]
                self._pool.describe(urgent[:_CHUNK] or np.flatnonzero(waiting)[-_CHUNK:].tolist())
                if 0 < len(urgent) <= _CHUNK:
                    self._caught_up()
        except Exception as error:  # whatever it is, labelling can go on without guesses
            cause = first_line(error).partition("; ")[0]  # its advice is meant for `train`
            self.problem = f"No guesses can be made, but answers are still saved: {cause}"
            log.warning("%s", self.problem)
