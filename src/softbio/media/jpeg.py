"""Decoding JPEG quickly, and telling a whole one from one whose data runs out.

libjpeg fills what is missing with grey and only warns, and no binding passes that warning on.
"""

import io
import re

import cv2
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from softbio.core.errors import UnreadableError

_START_OF_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_FILL = 128  # the grey of a block with no data
_FILLER = bytes(range(1, 255))  # stands in for missing data; holds no marker
_UNWRITTEN = bytes(512)  # a download that stopped may leave the rest of its file as zeros
_INCOMPLETE = "damaged image: part of its data is missing"
# The names say grey, but these flags only set the scale.
_SCALES = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}


def decode_jpeg(data: bytes, header: JpegImageFile, min_side: int | None) -> np.ndarray:
    """RGB as stored: at the smallest of libjpeg's scales that leaves the long side `min_side`."""
    doubtful = not data.endswith(_END) and data.find(_END, _first_scan(data)) < 0
    if doubtful:
        data = (data.rstrip(b"\0") if data.endswith(_UNWRITTEN) else data) + _END
    if "progressive" in header.info and not _has_fine_detail(data, header.layer[0][0]):
        raise UnreadableError(_INCOMPLETE)
    pixels = None
    if header.mode != "CMYK":
        # The same library and pixels as Pillow's, in half the time, as nothing is copied afterwards.
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
        if min_side:
            fitting = (flag for n, flag in _SCALES.items() if max(header.size) >= n * min_side)
            flags |= next(fitting, 0)
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        pixels, doubtful = np.asarray(_open(data).convert("RGB")), True  # or says what is wrong
    if (doubtful or pixels[-1, -1].tolist() == [_FILL] * 3) and _runs_out(data):
        raise UnreadableError(_INCOMPLETE)
    return pixels


def _first_scan(data: bytes) -> int:
    """Where the picture's data starts: past the tags, which may hold a thumbnail with its own end."""
    place = 2
    while (place := data.find(b"\xff", place)) >= 0:
        marker = data[place : place + 2]
        if marker == _START_OF_SCAN:
            return place
        padding = marker == b"\xff\xff"
        place += 1 if padding else 2 + int.from_bytes(data[place + 2 : place + 4])
    return len(data)


def _has_fine_detail(data: bytes, component: int) -> bool:
    """Whether a progressive file has the scan with `component`'s last bit of its last coefficient."""
    start = _START_OF_SCAN + bytes([0, 8, 1, component])
    return bool(re.search(re.escape(start) + rb"..\x3f[\x00\x10]", data, re.DOTALL))


def _runs_out(data: bytes) -> bool:
    """More data changes the picture only if the decoder was still short of it."""
    end = data.find(_END, _first_scan(data))
    plain, extended = (_open(data[:end] + filler + _END) for filler in (b"", _FILLER))
    if "progressive" not in plain.info:  # each block's mean is enough, and is quick to decode
        for image in (plain, extended):
            image.draft(None, (1, 1))
    return plain.tobytes() != extended.tobytes()


def _open(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data), formats=("JPEG",))
