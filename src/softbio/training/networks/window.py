"""The part of a loose crop in which a face lies as a trained model expects it to."""

import numpy as np

from softbio.media.geometry import Crop

Window = tuple[float, float, float]  # left, top and side, in widths of a square input
_WORTHWHILE = 0.85  # a window with a longer side than this changes too little


def matching_window(crop: Crop, start: Crop, start_window: Window | None) -> Window | None:
    """For images like `crop`, and a model that takes `start` and looks through `start_window`."""
    squares = crop.height == crop.width and start.height == start.width
    if not (squares and crop.landmarks and start.landmarks):
        return None
    *origin, scale = start_window or (0, 0, 1)
    have, want = np.array(crop.landmarks), (np.array(start.landmarks) - origin) / scale
    side = np.sqrt(have.var(axis=0).sum() / want.var(axis=0).sum())
    if side > _WORTHWHILE:
        return None
    centre = have.mean(axis=0) + side * (0.5 - want.mean(axis=0))
    left, top = np.clip(centre - side / 2, 0, 1 - side).round(3).tolist()
    return left, top, round(float(side), 3)


def window_pixels(window: Window, width: int) -> tuple[slice, slice]:
    """The window's rows and columns in an input of this `width`."""
    side = round(window[2] * width)
    left, top = (min(round(share * width), width - side) for share in window[:2])
    return slice(top, top + side), slice(left, left + side)
