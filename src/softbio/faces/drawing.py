"""Draw faces on pictures."""

import functools
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from softbio.core.files import atomic
from softbio.faces.results import Face

_COLOURS = {"female": (255, 193, 7), "male": (38, 198, 218)}
_OTHER = (224, 224, 224)


def caption(face: Face) -> str:
    parts = [face.gender, None if face.age is None else f"{face.age:.0f}"]
    return " ".join(filter(None, [*parts, *(name for name, _ in face.classes.values())]))


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def draw(image: np.ndarray, faces: list[Face]) -> Image.Image:
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture)
    for face in faces:
        x, y, width, height = face.box
        colour, text = _COLOURS.get(face.gender or "", _OTHER), caption(face)
        size = int(
            np.clip(width / 5, max(11, max(image.shape) / 110), max(14, max(image.shape) / 28))
        )
        pen.rectangle((x, y, x + width, y + height), outline=colour, width=max(2, size // 8))
        span, tall = pen.textlength(text, _font(size)) + size / 2, 1.3 * size
        left, top = max(0, min(x, picture.width - span)), max(0, y - tall)
        pen.rectangle((left, top, left + span, top + tall), fill=colour)
        pen.text((left + size / 4, top), text, "black", _font(size))
    return picture


def save_picture(path: Path, image: np.ndarray, faces: list[Face]) -> None:
    with atomic(path) as partial:
        draw(image, faces).save(partial, quality=90)
