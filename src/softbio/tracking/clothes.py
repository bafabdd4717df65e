"""The colours of what someone wears: nine numbers, which tell neighbours apart and name nobody."""

import cv2
import numpy as np

_SAMPLES = 10  # along each side of the chest
_QUARTILES = [_SAMPLES**2 // 4, _SAMPLES**2 // 2, _SAMPLES**2 * 3 // 4]
_BEHIND = 2.0  # a turned face's features lie ahead of its box's middle, and the body behind it
# Lightness changes with every shadow, and hue hardly does.
_WEIGHTS = np.array([0.35, 1, 1])


def clothing_colours(
    image: np.ndarray, box: np.ndarray, landmarks: np.ndarray
) -> np.ndarray | None:
    """The quartiles of L, a and b on the chest below a face, or None if it is out of the frame."""
    (x, y), height = (box[:2] + box[2:]) / 2, box[3] - box[1]
    x -= _BEHIND * (sum(landmarks[:, 0].tolist()) / len(landmarks) - x)
    left, right = max(0, round(x - 0.55 * height)), round(x + 0.55 * height)
    chest = image[max(0, round(y + 1.0 * height)) : round(y + 2.4 * height), left:right]
    if min(chest.shape[:2]) < max(2, 0.3 * height):
        return None
    samples = cv2.cvtColor(cv2.resize(chest, (_SAMPLES, _SAMPLES)), cv2.COLOR_RGB2LAB)
    return np.sort(samples.reshape(-1, 3), axis=0)[_QUARTILES] * _WEIGHTS


def colour_distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.sqrt(((first - second) ** 2).sum(axis=1)).mean())
