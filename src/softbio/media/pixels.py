"""An array of any depth, with one, three or four channels, as uint8 RGB."""

import numpy as np
from PIL import Image

from softbio.core.errors import UnreadableError

MAX_PIXELS = 120_000_000
TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down first"
_STUCK = 1000  # the brightest pixel in this many may be stuck, or a lamp, and sets no scale
# The brightness that counts as white, for a picture's peak. A peak in the upper half of 8, 10, 12,
# 14 or 16 bits shows that depth. Between depths, white slides, so that like frames stay alike.
_PEAKS = [2**bits for bits in range(8, 17)]
_WHITES = [2 ** (bits + bits % 2) for bits in range(8, 17)]


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise UnreadableError(TOO_LARGE)


def to_rgb(pixels: np.ndarray) -> np.ndarray:
    shape = pixels.shape
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise UnreadableError(
            f"an array must be [height, width] or [height, width, 1, 3 or 4], not {list(shape)}; "
            "for a channels-first array, pass array.transpose(1, 2, 0)"
        )
    check_size(*shape[:2])
    pixels = _to_uint8(pixels)
    if pixels.shape[2] == 4:
        return np.asarray(on_white(Image.fromarray(pixels)))
    return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2))


def on_white(image: Image.Image) -> Image.Image:
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def _to_uint8(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        if pixels.shape[2] == 4:  # opacity may fill more bits than the colours do
            return np.dstack([_from_deep(pixels[..., :3]), _from_deep(pixels[..., 3:])])
        return _from_deep(pixels)
    if pixels.dtype.kind not in "fiu":
        raise UnreadableError(f"{pixels.dtype} values are not pixels; pass numbers")
    low, high = pixels.min(), pixels.max()
    if low >= 0 and high <= 255:
        unit = pixels.dtype.kind == "f" and high <= 1
        return np.rint(pixels * 255 if unit else pixels).astype(np.uint8)
    raise UnreadableError(
        f"{pixels.dtype} values from {low} to {high} are not pixels; pass 0 to 255, or 0.0 to 1.0"
    )


def _from_deep(pixels: np.ndarray) -> np.ndarray:
    """Cameras store 10, 12 or 14 bits in 16 without saying so, which would look nearly black."""
    rank = max(0, pixels.size - 1 - max(pixels.shape[2], pixels.size // _STUCK))
    peak = np.partition(pixels, rank, axis=None)[rank]
    levels = np.arange(2**16) * 256 / np.interp(peak, _PEAKS, _WHITES)
    return levels.clip(max=255).astype(np.uint8)[pixels]
