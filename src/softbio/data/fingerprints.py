"""Read every image once, and remember what is needed to recognise its copies."""

import hashlib
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from softbio.core.errors import UnreadableError
from softbio.core.progress import track
from softbio.core.threads import chunks, cores, ordered_map
from softbio.data.store import Store
from softbio.media.geometry import resize
from softbio.media.images import load_image, read_bytes

SIDE = 16  # a sketch holds SIDE × SIDE of a picture's lowest spatial frequencies
_HEADER = struct.Struct("<16sII")
# Low frequencies carry most of any picture's energy, and are alike in all aligned faces.
_EMPHASIS = np.hypot(*np.mgrid[:SIDE, :SIDE]).astype(np.float32) ** 1.25


@dataclass(frozen=True, slots=True)
class Fingerprint:
    digest: bytes  # of the file's bytes
    height: int
    width: int
    sketch: bytes  # int8; zero for a picture with no detail


def fingerprint_all(paths: Sequence[str]) -> tuple[dict[str, Fingerprint], dict[str, str]]:
    """By path: the fingerprints of the readable images, and why each other one is unreadable."""
    store = Store("fingerprints-1")
    keys = [_stamp(path) for path in paths]
    stored = store.get(keys)
    new = list(chunks((row for row, value in enumerate(stored) if value is None), 256))
    unreadable = {}

    def read(rows: list[int]) -> list[int]:
        for row in rows:
            try:
                stored[row] = _measure(paths[row])
            except UnreadableError as error:
                unreadable[row] = str(error)
        return rows

    for rows in track(ordered_map(read, new, cores()), "Checking images", len(new)):
        store.put((keys[row], value) for row in rows if (value := stored[row]))
    prints = {
        path: Fingerprint(*_HEADER.unpack_from(value), value[_HEADER.size :])  # type: ignore[call-arg]
        for path, value in zip(paths, stored, strict=True)
        if value
    }
    return prints, {paths[row]: unreadable[row] for row in sorted(unreadable)}


def _stamp(path: str) -> bytes:
    """Changes whenever the file does. Tools can restore the modification time, not the ctime."""
    try:
        status = os.stat(path)
    except OSError:
        return b""
    return os.fsencode(f"{path}|{status.st_size}|{status.st_mtime_ns}|{status.st_ctime_ns}")


def _measure(path: str) -> bytes:
    data = read_bytes(path)
    image = load_image(data)
    grey = resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 64, 64).astype(np.float32)
    frequencies = cv2.dct(grey)[:SIDE, :SIDE] * _EMPHASIS
    peak = np.abs(frequencies).max()
    sketch = np.rint(frequencies * (127 / peak if peak > 200 else 0)).astype(np.int8)
    return _HEADER.pack(hashlib.sha256(data).digest()[:16], *image.shape[:2]) + sketch.tobytes()
