"""Read every image once, and remember what is needed to recognise its copies."""

import hashlib
import itertools
import os
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from softbio.core.errors import UnreadableError
from softbio.core.progress import track
from softbio.core.threads import cores, ordered_map
from softbio.data.store import Store
from softbio.media.geometry import resize
from softbio.media.images import load_image, read_bytes

SIDE = 16  # a sketch holds SIDE × SIDE of a picture's lowest spatial frequencies
THUMBNAIL = 64  # pixels a side: a face a twentieth of a picture wide still covers three
_FLAT = 200  # a strongest frequency below this is noise on a blank picture
_HEADER = struct.Struct("<16sII")
# Low frequencies carry most of any picture's energy, and are alike in all aligned faces.
_EMPHASIS = np.hypot(*np.mgrid[:SIDE, :SIDE]).astype(np.float32) ** 1.25


@dataclass(frozen=True, slots=True)
class Fingerprint:
    digest: bytes  # of the file's bytes
    height: int
    width: int
    sketch: bytes  # int8; zero for a picture with no detail
    path: str = ""


def fingerprint_all(paths: Sequence[str]) -> tuple[dict[str, Fingerprint], dict[str, str]]:
    """By path: the fingerprints of the readable images, and why each other one is unreadable."""
    values, unreadable = _cached("fingerprints-1", paths, _measure, "Checking images")
    fingerprints = {}
    for path, value in values.items():
        digest, height, width = _HEADER.unpack_from(value)
        fingerprints[path] = Fingerprint(digest, height, width, value[_HEADER.size :], path)
    return fingerprints, unreadable


def thumbnails(paths: Sequence[str]) -> dict[str, np.ndarray]:
    """By path, a grey square of each readable image. Too large to keep in every fingerprint."""

    def shrink(path: str) -> bytes:
        grey = cv2.cvtColor(load_image(path), cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA).tobytes()

    values, _ = _cached("thumbnails-1", paths, shrink, "Comparing similar images")
    return {p: np.frombuffer(v, np.uint8).reshape(THUMBNAIL, -1) for p, v in values.items()}


def _cached(
    name: str, paths: Sequence[str], measure: Callable[[str], bytes], what: str
) -> tuple[dict[str, bytes], dict[str, str]]:
    """What `measure` makes of each file, from the store `name` if the file has not changed."""
    store = Store(name)
    keys = [_stamp(path) for path in paths]
    values = store.get(keys)
    new = (index for index, value in enumerate(values) if value is None)
    batches = list(itertools.batched(new, 256))
    unreadable = {}

    def read(batch: Sequence[int]) -> Sequence[int]:
        for index in batch:
            try:
                values[index] = measure(paths[index])
            except UnreadableError as error:
                unreadable[index] = str(error)
        return batch

    for batch in track(ordered_map(read, batches, cores()), what, len(batches)):
        store.put((keys[index], value) for index in batch if (value := values[index]))
    readable = {path: value for path, value in zip(paths, values, strict=True) if value}
    return readable, {paths[index]: unreadable[index] for index in sorted(unreadable)}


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
    sketch = np.rint(frequencies * (127 / peak if peak > _FLAT else 0)).astype(np.int8)
    return _HEADER.pack(hashlib.sha256(data).digest()[:16], *image.shape[:2]) + sketch.tobytes()
