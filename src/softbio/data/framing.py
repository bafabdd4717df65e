"""Tell ready-made crops from whole photos, and work out how a set of crops frames its faces."""

from collections.abc import Sequence

import numpy as np

from softbio.data.fingerprints import Fingerprint
from softbio.faces.detector import Detector
from softbio.media.geometry import Crop
from softbio.media.images import load_image

_LOOKS = 200  # images that place the usual landmarks to about a pixel
_PHOTO_LOOKS = 40  # fewer, as a large photo takes long to search and the answer is only yes or no
_LOOK_SIZE = 128
_STEADY = 0.1  # the most that the median face may lie from the median place, in widths
_SMALLEST = 0.2  # a face narrower than this share of the image is in a photo, not a crop
_FILLING = 0.45  # a face wider than this share is a crop, wherever it lies


def are_photos(
    paths: Sequence[str], fingerprints: Sequence[Fingerprint], detector: Detector
) -> bool:
    """Whether the images are whole photos, in which a face has to be found, and not crops.

    They are if over a third show a face, and it is usually small or moves about from image to image.
    """
    looked_at = _spot_check(paths, fingerprints, _PHOTO_LOOKS)
    widths, centres = [], []
    for path in looked_at:
        image = load_image(path)
        if detections := detector(image):
            left, top, right, bottom = detections.boxes[detections.main_face(*image.shape[:2])]
            height, width = image.shape[:2]
            widths.append((right - left) / min(height, width))
            centres.append(((left + right) / 2 / width, (top + bottom) / 2 / height))
    if len(widths) <= len(looked_at) / 3 or np.median(widths) > _FILLING:
        return False
    drift = np.median(np.linalg.norm(centres - np.median(centres, axis=0), axis=1))
    # A face's distance varies too in photos, while a cropping tool gives each the same size.
    zoom = np.median(np.abs(np.log(widths / np.median(widths))))
    return bool(np.median(widths) < _SMALLEST or drift > _STEADY / 2 or zoom > 2 * _STEADY)


def measure_crop(
    paths: Sequence[str], fingerprints: Sequence[Fingerprint], size: int | Crop, detector: Detector
) -> Crop:
    """The shape `size`, or the images' usual one with that long side, and their landmarks if any."""
    crop = size if isinstance(size, Crop) else usual_shape(fingerprints, size)
    look = crop.resized(_LOOK_SIZE)
    looked_at = _spot_check(paths, fingerprints, _LOOKS)
    places = []
    for path in looked_at:
        if detections := detector(look.fit(load_image(path))):
            main = detections.main_face(look.height, look.width)
            if detections.boxes[main, 2] - detections.boxes[main, 0] > _SMALLEST * look.width:
                places.append(detections.landmarks[main] / look.width)
    if len(places) < len(looked_at) / 2:
        return crop
    usual = np.median(places, axis=0)
    if np.median(np.linalg.norm(np.mean(places - usual, axis=1), axis=1)) > _STEADY:
        return crop
    return Crop(crop.height, crop.width, tuple(map(tuple, usual.round(4).tolist())))


def usual_shape(fingerprints: Sequence[Fingerprint], size: int) -> Crop:
    """The images' median shape, or a square if that is within 4:3, with a long side of `size`."""
    ratio = float(np.median([image.width / image.height for image in fingerprints]))
    width = 1000 if 0.75 <= ratio <= 4 / 3 else round(1000 * np.clip(ratio, 0.25, 4))
    return Crop(1000, width).resized(size)


def _spot_check(paths: Sequence[str], fingerprints: Sequence[Fingerprint], count: int) -> list[str]:
    """As good as a random draw, but the same whatever the files are called."""
    order = sorted(range(len(paths)), key=lambda index: fingerprints[index].digest)
    return [paths[index] for index in order[:count]]
