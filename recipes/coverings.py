"""Drawn masks and glasses, as RGBA sprites to lay over faces in training."""

import cv2
import numpy as np

# Where FairFace's crops have the eyes, nose tip and mouth corners, in widths of the crop.
LANDMARKS = ((0.315, 0.3), (0.685, 0.3), (0.5, 0.525), (0.345, 0.68), (0.655, 0.68))
MARGIN = 0.1  # a sprite reaches this far past the crop on each side
SIDE = 120
_COMMON = ((150, 195, 225), (235, 235, 235), (25, 25, 28), (170, 215, 205), (215, 225, 240))


def sprites(count: int, seed: int = 0) -> np.ndarray:
    """uint8 [count, SIDE, SIDE, 4]. Every fourth is a pair of glasses, and the rest are masks."""
    random = np.random.default_rng(seed)
    drawn = [_glasses(random) if index % 4 == 3 else _mask(random) for index in range(count)]
    return np.stack(drawn).clip(0, 255).astype(np.uint8)


def _pixels(points: np.ndarray | list) -> np.ndarray:
    return np.rint((np.array(points) + MARGIN) / (1 + 2 * MARGIN) * SIDE).astype(np.int32)


def _mask(random: np.random.Generator) -> np.ndarray:
    top, edge, chin = random.uniform((0.38, 0.06, 0.86), (0.54, 0.22, 1.08))
    cheek = top + random.uniform(0, 0.12)
    left = [(0.42, top), (edge, cheek), (edge + 0.04, 0.75), (random.uniform(0.2, 0.4), chin)]
    outline = np.array([*left, *((1 - x, y) for x, y in left[::-1])])
    outline += random.normal(0, 0.015, outline.shape)
    for _ in range(random.integers(3)):  # each pass cuts the corners off
        following = np.roll(outline, -1, axis=0)
        cuts = [0.8 * outline + 0.2 * following, 0.2 * outline + 0.8 * following]
        outline = np.stack(cuts, axis=1).reshape(-1, 2)
    alpha = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [_pixels(outline)], 255, cv2.LINE_AA)
    if random.random() < 0.6:
        straps = [[(edge, cheek), (0.02, 0.35)], [(1 - edge, cheek), (0.98, 0.35)]]
        cv2.polylines(alpha, _pixels(straps), False, 255, 1, cv2.LINE_AA)
    colour = random.choice(_COMMON) if random.random() < 0.65 else random.uniform(0, 255, 3)
    cloth = colour * _blotches(random, 3, 1, random.uniform(0, 0.15))
    if random.random() < 0.4:  # pleats
        pleats = np.sin(np.arange(SIDE) * random.uniform(0.4, 0.9)) * random.uniform(0.02, 0.1)
        cloth *= 1 + pleats[:, None, None]
    if random.random() < 0.2:  # a print
        cloth *= _blotches(random, random.integers(8, 40), 3, 0.35)
    return np.dstack([cloth, alpha])


def _blotches(random: np.random.Generator, cells: int, channels: int, depth: float) -> np.ndarray:
    coarse = random.normal(1, depth, (cells, cells, channels))
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC).reshape(SIDE, SIDE, -1)


def _glasses(random: np.random.Generator) -> np.ndarray:
    half = random.uniform((0.12, 0.06), (0.17, 0.13))
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    lens = np.sign(circle) * np.abs(circle) ** random.uniform(0.4, 1) * half
    lenses = _pixels([lens + eye for eye in np.add(LANDMARKS[:2], (0, 0.02))])
    tint = random.uniform(180, 255) if random.random() < 0.6 else random.uniform(0, 40)
    alpha = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), lenses, tint, cv2.LINE_AA)
    thickness, inner, outer = int(random.integers(1, 4)), 0.315 + half[0], 0.315 - half[0]
    bars = [[(inner, 0.3), (1 - inner, 0.3)], [(outer, 0.29), (0.08, 0.27)]]
    bars.append([(1 - outer, 0.29), (0.92, 0.27)])
    cv2.polylines(alpha, lenses, True, 255, thickness, cv2.LINE_AA)
    cv2.polylines(alpha, _pixels(bars), False, 255, thickness, cv2.LINE_AA)
    return np.dstack([random.uniform(0, 70, 3) * _blotches(random, 5, 1, 0.3), alpha])
