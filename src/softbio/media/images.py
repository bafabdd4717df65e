"""The one decoder: a path, bytes, a file, a PIL image or an array becomes upright uint8 RGB."""

import io
import os
from typing import IO

import cv2
import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from softbio.core.errors import UnreadableError, first_line
from softbio.core.files import PathLike
from softbio.media.jpeg import decode_jpeg
from softbio.media.orientation import Orientation, Size
from softbio.media.pixels import MAX_PIXELS as MAX_PIXELS
from softbio.media.pixels import TOO_LARGE, check_size, on_white, to_rgb

ImageSource = PathLike | bytes | bytearray | memoryview | IO[bytes] | Image.Image | np.ndarray

MAX_FILE_BYTES = 1 << 30
_ORIENTATION_TAG = 0x0112
# Naming the formats keeps a mislabelled file away from Pillow's other plug-ins, such as EPS.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")


def load_image(source: ImageSource) -> np.ndarray:
    """Decode a picture.

    Args:
        source: A path, encoded bytes, a file opened as binary, a PIL image or an array.

    Returns:
        Upright uint8 RGB, [height, width, 3].

    Raises:
        UnreadableError: With the cause, if it is no picture, is damaged or is past a limit.
        TypeError: If `source` is none of those things.
    """
    return load_reduced(source, None)[0]


def load_reduced(source: ImageSource, min_side: int | None) -> tuple[np.ndarray, Size]:
    """`load_image`, but a large JPEG is decoded at a half, a quarter or an eighth, which is faster.

    Args:
        source: As for `load_image`.
        min_side: The long side is not reduced below this. With None, nothing is reduced.

    Returns:
        The upright picture, and the upright height and width that it has when not reduced.
    """
    if isinstance(source, np.ndarray):
        return _with_size(to_rgb(source))
    opened = source if isinstance(source, Image.Image) else encoded(source)
    try:
        if isinstance(opened, Image.Image):
            return _with_size(_from_pillow(opened))
        return _decode(opened, min_side)
    except UnreadableError:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableError(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise UnreadableError("not an image in a known format") from error
    except Exception as error:  # decoders raise many types for damaged data
        raise UnreadableError(f"damaged image: {first_line(error)}") from error


def read_bytes(path: PathLike) -> bytes:
    """The whole of an image file, or UnreadableError."""
    try:
        with open(path, "rb", buffering=0) as file:
            _check_length(os.fstat(file.fileno()).st_size)
            return file.read()
    except (OSError, ValueError) as error:  # ValueError: a name with a null in it
        raise UnreadableError(getattr(error, "strerror", None) or str(error)) from error


def encoded(source: object) -> bytes:
    """The undecoded bytes of a path, a buffer or a binary file."""
    if isinstance(source, str | os.PathLike):
        return read_bytes(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, io.TextIOBase):
        raise TypeError("an image file must be opened as binary: open(path, 'rb')")
    if not hasattr(source, "read"):
        raise TypeError(
            "an image must be a path, bytes, a binary file, a PIL image or a NumPy array, "
            f"not {type(source).__name__}"
        )
    return _read_file(source)  # type: ignore[arg-type]


def _read_file(file: IO[bytes]) -> bytes:
    """From its start, as Pillow reads one, so that a buffer that was just written works."""
    if hasattr(file, "seekable") and file.seekable():
        _check_length(file.seek(0, os.SEEK_END) or 0)
        file.seek(0)
    return file.read()


def _check_length(length: int) -> None:
    if length > MAX_FILE_BYTES:
        raise UnreadableError("larger than the limit of 1 GiB for an image file")


def _with_size(pixels: np.ndarray) -> tuple[np.ndarray, Size]:
    return pixels, (pixels.shape[0], pixels.shape[1])


def _decode(data: bytes, min_side: int | None) -> tuple[np.ndarray, Size]:
    if not data:
        raise UnreadableError("empty file")
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)  # reads the header alone
    except UnidentifiedImageError:
        if data[4:8] != b"ftyp":
            raise
        return _with_size(_from_heif(data))
    check_size(image.height, image.width)
    if isinstance(image, JpegImageFile):
        orientation = _orientation(image)
        pixels = orientation.upright(decode_jpeg(data, image, min_side))
        return pixels, orientation.turned((image.height, image.width))
    return _with_size(_from_deep_colour(data, image) if _is_deep(image) else _from_pillow(image))


def _orientation(image: Image.Image) -> Orientation:
    try:
        return Orientation.from_exif(image.getexif().get(_ORIENTATION_TAG))
    except Exception:  # damaged tags raise many types, and say nothing against the pixels
        return Orientation()


def _from_pillow(image: Image.Image) -> np.ndarray:
    check_size(image.height, image.width)
    image.load()  # which turns a TIFF upright and removes its tag
    orientation = _orientation(image)
    if image.mode == "F":
        pixels = to_rgb(np.asarray(image))
    elif image.mode.startswith("I"):  # Pillow's conversion would clip these at 255
        pixels = to_rgb(np.asarray(image).clip(0, 2**16 - 1).astype(np.uint16))
    elif image.has_transparency_data:
        pixels = np.asarray(on_white(image))
    else:
        pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return orientation.upright(pixels)


def _is_deep(image: ImageFile.ImageFile) -> bool:
    """Whether this is colour in 16 bits, of which Pillow would keep only the upper 8."""
    storage = str(image.tile[0][3]) if image.tile else ""
    return image.mode in ("RGB", "RGBA") and any(
        sign in storage for sign in (";16B", ";16L", ";16N", "'RGB', 65535")
    )


def _from_deep_colour(data: bytes, image: Image.Image) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        return _from_pillow(image)  # which says what is wrong
    pixels[..., :3] = pixels[..., 2::-1]  # from BGR
    orientation = Orientation() if image.format == "TIFF" else _orientation(image)
    return orientation.upright(to_rgb(pixels))  # OpenCV turns only a TIFF itself


def _from_heif(data: bytes) -> np.ndarray:
    # Not registered with Pillow, which would change what the host program's Pillow opens.
    import pillow_heif

    if not pillow_heif.is_supported(data):
        raise UnidentifiedImageError
    photo = pillow_heif.open_heif(data)  # libheif turns it upright
    check_size(*photo.size)
    return to_rgb(np.array(photo))
