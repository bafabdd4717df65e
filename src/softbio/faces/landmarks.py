"""Landmarks for boxes that came from another detector, so that its faces are aligned as ours are."""

from collections.abc import Sequence

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.faces.detector import Detector
from softbio.media.geometry import Crop, iou
from softbio.media.picture import Picture

Boxes = Sequence[Sequence[float]] | np.ndarray  # [n, 4]: x, y, width, height

# The patch that is searched: the box's top and bottom go to these places, which leaves room for a
# face half as large again as a tight box says, and keeps the face in a loose box over 32 px.
_PATCH = Crop(128, 128, ((0.5, 0.25), (0.5, 0.75)))
_LEAST_SCORE = 0.3  # the caller says that there is a face, so a faint detection will do
_LEAST_OVERLAP = 0.2  # a box twice as wide and tall as its face overlaps it by a quarter
# The mean eyes, nose and mouth corners in WIDER FACE's training boxes, in box heights from the centre.
_TYPICAL = np.array([[-0.18, -0.14], [0.18, -0.14], [0, 0.06], [-0.15, 0.23], [0.15, 0.23]])


def checked_corners(boxes: Boxes, height: int, width: int) -> np.ndarray:
    """The caller's boxes as left, top, right and bottom, [n, 4], in a picture of this size."""
    expected = "boxes must be a list of (x, y, width, height) in pixels"
    try:
        values = np.asarray(boxes, float)
    except (TypeError, ValueError) as error:
        raise SoftbioError(expected) from error
    if values.shape[:1] == (0,):
        return np.zeros((0, 4))
    if values.ndim != 2 or values.shape[1] != 4:
        raise SoftbioError(f"{expected}, not an array of shape {list(values.shape)}")
    corners = np.hstack([values[:, :2], values[:, :2] + values[:, 2:]])
    for box, (left, top, right, bottom) in zip(values, corners, strict=True):
        # Fractions of the picture, the other usual convention, give sides of 1 or less.
        if not np.isfinite(box).all() or box[2:].min() <= 1:
            raise SoftbioError(f"{expected}, with sides over 1, not {box.tolist()}")
        if right <= 0 or bottom <= 0 or left >= width or top >= height:
            raise SoftbioError(f"the box {box.tolist()} is outside the {width}×{height} picture")
    return corners


def landmarks_in_boxes(detector: Detector, picture: Picture, boxes: np.ndarray) -> np.ndarray:
    """The five landmarks of the face in each box, [n, 5, 2].

    The usual search comes first, so that a face which it finds gets the very same answer.
    """
    if not len(boxes):
        return np.zeros((0, 5, 2))
    detections = detector(picture)
    landmarks = []
    for box in boxes:
        if (index := _same_face(detections.boxes, box)) is None:
            landmarks.append(_look_closely(detector, picture.pixels(), box))
        else:
            landmarks.append(detections.landmarks[index])
    return np.array(landmarks)


def _look_closely(detector: Detector, image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Search a patch around `box`. If no face shows there either, assume a typical one."""
    centre, side = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]).max()
    top_and_bottom = centre + np.array([[0, -side / 2], [0, side / 2]])
    detections = detector(_PATCH.align(image, top_and_bottom), _LEAST_SCORE)
    scale, middle = 2 * side / _PATCH.width, _PATCH.width / 2
    index = _same_face((detections.boxes - middle) * scale + np.tile(centre, 2), box)
    if index is None:
        return centre + _TYPICAL * side
    return centre + (detections.landmarks[index] - middle) * scale


def _same_face(candidates: np.ndarray, box: np.ndarray) -> int | None:
    """The candidate that overlaps `box` most, of those that hold its centre: not a neighbour."""
    centre = (box[:2] + box[2:]) / 2
    holds_centre = ((candidates[:, :2] <= centre) & (centre <= candidates[:, 2:])).all(axis=1)
    overlap = iou(candidates, box[None])[:, 0] * holds_centre
    return int(overlap.argmax()) if overlap.max(initial=0) >= _LEAST_OVERLAP else None
