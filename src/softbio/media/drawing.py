"""Boxes, lines and text on a picture. Each function changes a uint8 RGB array in place.

Places are in pixels. Sizes follow the picture's, so that a drawing reads the same at any size.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, int, int]
Point = Sequence[float]  # x, y
_Window = tuple[slice, slice]  # rows, columns

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
_SMALLEST_TEXT = 11  # pixels; any smaller and digits blur together in a JPEG or a video
_CLEARANCE = 4  # pixels between a label and another's box, so that it is clear whose it is
_PANEL_COLOUR = (32, 32, 32)


class LabelledBox(NamedTuple):
    box: tuple[int, int, int, int]  # x, y, width, height
    labels: Sequence[str]  # wordings of one label, longest first; the first that fits is drawn
    colour: Colour


class _Label(NamedTuple):
    patch: np.ndarray
    window: _Window
    fits: bool  # it is whole, and hides no other box or label


def draw_boxes(image: np.ndarray, boxes: Sequence[LabelledBox]) -> None:
    """Outline each box, and label it where the label hides no other box or label, if possible."""
    covers = np.zeros(image.shape[:2], np.uint8)  # how many boxes and labels are on each pixel
    for box in boxes:
        x, y, width, height = box.box
        thickness = max(1, round(_text_size(image, width) / 8))
        cv2.rectangle(image, (x, y), (x + width, y + height), box.colour, thickness)
        covers[_surroundings(box, 0)] += 1
        covers[_surroundings(box, _CLEARANCE)] += 1
    # Every box gets room for its shortest wording before any takes more.
    reserved = []
    for box in boxes:
        reserved.append(_place_label(covers, box, box.labels[-1]))
        covers[reserved[-1].window] += 1
    for box, shortest in zip(boxes, reserved, strict=True):
        covers[shortest.window] -= 1
        longer = (_place_label(covers, box, text) for text in box.labels[:-1])
        label = next((label for label in longer if label.fits), shortest)
        covers[label.window] += 1
        _paste(image, label.patch, label.window)


def draw_line(image: np.ndarray, start: Point, end: Point, colour: Colour = WHITE) -> None:
    """A straight line, with a dark edge so that it shows on any background."""
    _draw_path(image, [start, end], colour, closed=False)


def draw_polygon(image: np.ndarray, corners: Sequence[Point], colour: Colour = WHITE) -> None:
    """A closed outline, drawn as `draw_line` draws."""
    _draw_path(image, corners, colour, closed=True)


def draw_label(image: np.ndarray, text: str, centre: Point, colour: Colour = WHITE) -> None:
    """Black text on a patch of `colour`, moved into the picture if need be."""
    patch = _text_patch(text, _heading_size(image), BLACK, colour)
    corner = round(centre[0] - patch.shape[1] / 2), round(centre[1] - patch.shape[0] / 2)
    _paste(image, patch, _window(image, patch, corner))


def draw_panel(image: np.ndarray, lines: Sequence[str]) -> None:
    """Lines of white text on a dark panel in the top left corner."""
    patch = _text_patch("\n".join(lines), _heading_size(image), WHITE, _PANEL_COLOUR)
    _paste(image, patch, _window(image, patch, (0, 0)))


def _draw_path(image: np.ndarray, points: Sequence[Point], colour: Colour, closed: bool) -> None:
    path = [np.rint(points).astype(np.int32)]
    thickness = max(2, _heading_size(image) // 8)
    cv2.polylines(image, path, closed, BLACK, thickness + 2, cv2.LINE_AA)
    cv2.polylines(image, path, closed, colour, thickness, cv2.LINE_AA)


def _heading_size(image: np.ndarray) -> int:
    return max(_SMALLEST_TEXT + 3, max(image.shape[:2]) // 60)


def _text_size(image: np.ndarray, box_width: int) -> int:
    """About as wide as its box, yet readable with the picture fitted to a screen, and never huge."""
    side = max(image.shape[:2])
    return int(max(_SMALLEST_TEXT, side / 110, min(box_width / 5, side / 28)))


def _place_label(covers: np.ndarray, box: LabelledBox, text: str) -> _Label:
    """The first clear place that touches the box, or else the one that hides least."""
    patch = _text_patch(text, _text_size(covers, box.box[2]), BLACK, box.colour)
    windows = [_window(covers, patch, corner) for corner in _corners_around(box.box, patch)]
    # A label may touch the box that it names, and cover the edge of one that is much taller.
    roomy = box.box[3] >= 4 * patch.shape[0]
    allowed = [
        _surroundings(box, margin) for margin in ((_CLEARANCE, 0) if roomy else (_CLEARANCE,))
    ]
    for area in allowed:
        covers[area] -= 1
    hidden = [int(np.count_nonzero(covers[window])) for window in windows]
    for area in allowed:
        covers[area] += 1
    fits = min(hidden) == 0 and patch.shape[1] <= covers.shape[1]
    return _Label(patch, windows[hidden.index(min(hidden))], fits)


def _surroundings(box: LabelledBox, margin: int) -> _Window:
    x, y, width, height = box.box
    rows = slice(max(y - margin, 0), max(y + height + margin, 0))
    return rows, slice(max(x - margin, 0), max(x + width + margin, 0))


def _corners_around(box: tuple[int, int, int, int], patch: np.ndarray) -> Iterator[tuple[int, int]]:
    """Top left corners at which `patch` touches `box`, best first: above, below, then beside."""
    x, y, width, height = box
    patch_height, patch_width = patch.shape[:2]
    for top in (y - patch_height, y + height):
        yield x, top
        yield x + width - patch_width, top
    yield x + width, y
    yield x - patch_width, y


def _window(image: np.ndarray, patch: np.ndarray, corner: tuple[int, int]) -> _Window:
    """The part of `image` that `patch` covers at `corner`, once it is moved inside."""
    height, width = patch.shape[:2]
    left = max(0, min(corner[0], image.shape[1] - width))
    top = max(0, min(corner[1], image.shape[0] - height))
    return slice(top, top + height), slice(left, left + width)


def _paste(image: np.ndarray, patch: np.ndarray, window: _Window) -> None:
    image[window] = patch[: image.shape[0], : image.shape[1]]


@functools.lru_cache(maxsize=512)  # a video draws the same labels frame after frame
def _text_patch(text: str, size: int, ink: Colour, background: Colour) -> np.ndarray:
    font, lines, margin = _font(size), text.split("\n"), size // 4
    line_height = round(size * 1.2)
    width = round(max(map(font.getlength, lines))) + 2 * margin
    patch = Image.new("RGB", (width, line_height * len(lines)), background)
    pen = ImageDraw.Draw(patch)
    for number, line in enumerate(lines):
        pen.text((margin, number * line_height), line, ink, font)
    return np.asarray(patch)


@functools.lru_cache(maxsize=64)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
