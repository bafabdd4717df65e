"""A camera's picture, made fit to show: enough to place a line, and no face."""

import cv2
import numpy as np

from softbio.faces.predictor import Predictor

_LONG_SIDE = 640
_SOFTNESS = 2.0  # pixels, over the whole picture; it wipes out faces too small to be found
_LOW_SCORE = 0.2  # blurring what is not a face does no harm
_MARGIN = 0.35  # of a face's size, on each side, for hair and for movement since the last search
_CELLS = 4  # across a blurred head; too few to rebuild a face from


def blurred_jpeg(image: np.ndarray, tracked: np.ndarray, predictor: Predictor) -> bytes:
    """A small JPEG of an RGB `image`, with every likely face blurred.

    `tracked` has the faces that the tracker knows of, [n, 4] as x, y, width and height. They cover
    heads that have turned away in this very picture.
    """
    corners = np.hstack([tracked[:, :2], tracked[:, :2] + tracked[:, 2:]])
    corners = np.vstack([corners, predictor.detector(image, _LOW_SCORE).boxes])
    margins = _MARGIN * (corners[:, 2:] - corners[:, :2])
    scale = min(1, _LONG_SIDE / max(image.shape))
    heads = ((corners + np.hstack([-margins, margins])) * scale).clip(0).round().astype(int)
    picture = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    for left, top, right, bottom in heads:
        if (head := picture[top:bottom, left:right]).size:
            coarse = cv2.resize(head, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
            head[:] = cv2.resize(coarse, head.shape[1::-1])
    picture = cv2.GaussianBlur(picture, (0, 0), _SOFTNESS)
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
