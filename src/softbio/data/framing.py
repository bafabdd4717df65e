"""Work out how a set of ready-made crops frames its faces, so that photos can be cut alike."""

from collections.abc import Sequence

import numpy as np

from softbio.data.fingerprints import Fingerprint
from softbio.faces.detector import Detector
from softbio.media.geometry import Crop
from softbio.media.images import load_image

_LOOKS = 200
_LOOK_SIZE = 128
_STEADY = 0.1  # the most that the median face may lie from the median place, in widths
_SMALLEST = 0.2  # a face narrower than this share of the image is in a photo, not a crop


def measure_crop(
    paths: Sequence[str], prints: Sequence[Fingerprint], size: int, detector: Detector
) -> Crop:
    """The images' usual shape with a long side of `size`, and their landmarks if they have any."""
    ratio = float(np.median([mark.width / mark.height for mark in prints]))
    shape = Crop(1000, 1000 if 0.75 <= ratio <= 4 / 3 else round(1000 * np.clip(ratio, 0.25, 4)))
    crop = shape.resized(size)
    look = crop.resized(_LOOK_SIZE)
    chosen = sorted(range(len(paths)), key=lambda row: prints[row].digest)[:_LOOKS]
    places = []
    for row in chosen:
        if found := detector(look.fit(load_image(paths[row]))):
            main = found.main_face(look.height, look.width)
            if found.boxes[main, 2] - found.boxes[main, 0] > _SMALLEST * look.width:
                places.append(found.landmarks[main] / look.width)
    if len(places) < len(chosen) / 2:
        return crop
    usual = np.median(places, axis=0)
    if np.median(np.linalg.norm(np.mean(places - usual, axis=1), axis=1)) > _STEADY:
        return crop
    return Crop(crop.height, crop.width, tuple(map(tuple, usual.round(4).tolist())))
