"""How long a model takes."""

import time
from collections.abc import Callable

import numpy as np

from softbio.runtime.model import Runnable


def median_seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    """The median of at least five calls, after one to warm up."""
    work()
    times: list[float] = []
    stop = time.perf_counter() + budget
    while (start := time.perf_counter()) < stop or len(times) < 5:
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def latency(model: Runnable) -> float:
    """Seconds for one face. The time does not depend on what the pixels show."""
    crop = model.info.crop
    face = np.random.default_rng(0).integers(0, 256, (1, crop.height, crop.width, 3), np.uint8)
    return median_seconds(lambda: model(face))
