"""Ways to make a FairFace crop harder to judge."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def drawn_mask(face: np.ndarray, seed: int) -> np.ndarray:
    """A flat, rounded mask with seams. Training draws its masks in another way."""
    picture, side = Image.fromarray(face), len(face)
    colour = ("#9ccbe8", "white", "#151515", "#3d6b4f", "#d98fa8")[seed % 5]
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((0.17 * side, 0.46 * side, 0.83 * side, 0.95 * side), 0.16 * side, colour)
    for height in (0.6, 0.7, 0.8):
        pen.line((0.24 * side, height * side, 0.76 * side, height * side), "grey")
    return np.asarray(picture)


def _compressed(image: Image.Image) -> Image.Image:
    image.resize((96, 96)).save(buffer := io.BytesIO(), "JPEG", quality=15)
    return Image.open(buffer)


HARDSHIPS: dict[str, Callable[[Image.Image, int], Image.Image | np.ndarray]] = {
    "as they are": lambda image, _: image,
    "32 px": lambda image, _: image.resize((32, 32)),
    "blurred": lambda image, _: image.filter(ImageFilter.GaussianBlur(4)),
    "a quarter of the light": lambda image, _: np.asarray(image) // 4,
    "JPEG quality 15 at 96 px": lambda image, _: _compressed(image),
    "tilted 25 degrees": lambda image, _: image.rotate(25, Image.Resampling.BILINEAR),
    "box 1.6 times as wide": lambda image, _: np.pad(image, ((67, 67), (67, 67), (0, 0)), "edge"),
    "a drawn mask": lambda image, index: drawn_mask(np.asarray(image), index),
}
