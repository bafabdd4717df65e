"""The one decoder: a path, bytes, a PIL image or an array becomes upright uint8 RGB."""

import functools
import io
import os
import warnings

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from softbio.core.errors import UnreadableError, first_line

ImageSource = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_PIXELS = 120_000_000
MAX_FILE_BYTES = 1 << 30
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; scale it down first"
_ORIENTATION = 0x0112
_TURNS = {1: None, 3: cv2.ROTATE_180, 6: cv2.ROTATE_90_CLOCKWISE, 8: cv2.ROTATE_90_COUNTERCLOCKWISE}
# Naming the formats keeps a mislabelled file away from Pillow's other plug-ins, such as EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def load_image(source: ImageSource) -> np.ndarray:
    """Decode `source` to [height, width, 3], or raise UnreadableError with the cause."""
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if not isinstance(source, str | os.PathLike | bytes | Image.Image):
        raise TypeError(f"expected a path, bytes, a PIL image or an array, not {type(source)}")
    try:
        if isinstance(source, Image.Image):
            return _from_pillow(source)
        return _from_bytes(source if isinstance(source, bytes) else read_bytes(source))
    except UnreadableError:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise UnreadableError("not an image in a known format") from error
    except Exception as error:  # decoders raise many types for damaged data
        raise UnreadableError(f"damaged image: {first_line(error)}") from error


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise UnreadableError("larger than the limit of 1 GiB for an image file")
            return file.read()
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error


def _from_bytes(data: bytes) -> np.ndarray:
    if not data:
        raise UnreadableError("empty file")
    formats = _with_heif() if data[4:8] == b"ftyp" else _FORMATS
    image = Image.open(io.BytesIO(data), formats=formats)
    plain = image.format in ("JPEG", "MPO") and image.mode == "RGB"
    if not plain or (orientation := _orientation(image)) not in _TURNS:
        return _from_pillow(image)
    # The same library and pixels as Pillow's, in half the time, as nothing is copied afterwards.
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is None:
        return _from_pillow(image)  # which says what is wrong
    return pixels if orientation == 1 else cv2.rotate(pixels, _TURNS[orientation])


def _orientation(image: Image.Image) -> int:
    """Read from the header alone, which is also the moment to refuse a picture that is too large."""
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableError(_TOO_LARGE)
    return image.getexif().get(_ORIENTATION, 1)


@functools.cache
def _with_heif() -> tuple[str, ...]:
    import pi_heif

    pi_heif.register_heif_opener()
    return ("AVIF", "HEIF")


def _from_pillow(image: Image.Image) -> np.ndarray:
    if _orientation(image) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these at 255
        pixels = np.asarray(image)
        return _from_array(pixels if image.mode == "F" else pixels.astype(np.uint16))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(pixels: np.ndarray) -> np.ndarray:
    shape = pixels.shape
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise UnreadableError(
            f"an array must be [height, width] or [height, width, 1, 3 or 4], not {list(shape)}; "
            "for a channels-first array, pass array.transpose(1, 2, 0)"
        )
    if shape[0] * shape[1] > MAX_PIXELS:
        raise UnreadableError(_TOO_LARGE)
    pixels = _to_uint8(pixels)
    if pixels.shape[2] == 4:
        return _from_pillow(Image.fromarray(pixels))
    return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2))


def _to_uint8(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    low, high = pixels.min(), pixels.max()
    if pixels.dtype == np.uint16:
        # Cameras store 10, 12 or 14 bits in 16, which would otherwise come out nearly black.
        bits = next(bits for bits in (8, 10, 12, 14, 16) if int(high) < 1 << bits)
        return (pixels >> (bits - 8)).astype(np.uint8)
    if pixels.dtype.kind in "fiu" and low >= 0 and high <= 255:
        unit = pixels.dtype.kind == "f" and high <= 1
        return np.rint(pixels * 255 if unit else pixels).astype(np.uint8)
    raise UnreadableError(
        f"{pixels.dtype} values from {low} to {high} are not pixels; pass 0 to 255, or 0.0 to 1.0"
    )
