"""Group copies of one picture: identical, resized, recompressed or mirrored."""

import functools
from collections.abc import Hashable, Iterable, Iterator, Sequence

import cv2
import numpy as np

from softbio.data.fingerprints import SIDE, Fingerprint, thumbnails

SIMILARITY = 0.95  # the least correlation of two sketches that makes them copies
_TABLES, _BITS, _NEIGHBOURS = 24, 20, 6  # hashes, bits in each, and images compared in a bucket
# How far copies may differ in any one place, in standard deviations of the picture: this much,
_LOCAL_DIFFERENCE = 0.35
_UNEVENNESS = 7  # and this many times their median difference. Another face differs by 0.5 to 3.
_MARGIN = 5  # of a thumbnail's pixels, ignored at each edge, where padding and watermarks are
_MIRROR = np.tile([1, -1], SIDE * SIDE // 2).astype(np.float32)  # negates odd columns

Pairs = Iterable[tuple[int, int]]


def group(count: int, *links: Pairs) -> list[int]:
    """For each of `count` items, the lowest item that a chain of links joins it to."""
    parent = list(range(count))

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for pairs in links:
        for first, second in pairs:
            low, high = sorted((root(first), root(second)))
            parent[high] = low
    return [root(item) for item in range(count)]


def equal_pairs(keys: Iterable[Hashable | None]) -> Iterator[tuple[int, int]]:
    first: dict[Hashable, int] = {}
    return ((first.setdefault(key, i), i) for i, key in enumerate(keys) if key is not None)


def copy_groups(fingerprints: Sequence[Fingerprint]) -> list[int]:
    """For each image, the index of the first image that it is a copy of, or else its own."""
    identical = list(equal_pairs(image.digest for image in fingerprints))
    distinct = [index for first, index in identical if first == index]
    alike = {
        (distinct[first], distinct[second])
        for first, second in _similar_pairs([fingerprints[index] for index in distinct])
    }
    paths = {index: fingerprints[index].path for pair in alike for index in pair}
    small = thumbnails(list(paths.values()))

    @functools.lru_cache(4096)
    def smoothed(index: int) -> np.ndarray:
        """Blurred past what resampling changes, and free of brightness and contrast."""
        grey = cv2.GaussianBlur(small[paths[index]].astype(np.float32), (0, 0), 0.8)
        return (grey - grey.mean()) / (grey.std() + 1e-6)

    copies = (
        pair
        for pair in sorted(alike)
        if all(paths[index] in small for index in pair) and _differ_evenly(*map(smoothed, pair))
    )
    return group(len(fingerprints), identical, copies)


def _differ_evenly(first: np.ndarray, second: np.ndarray) -> bool:
    """Copying changes a picture a little everywhere. A fixed camera's stills differ in one place."""
    squares = min(((first - view) ** 2 for view in (second, second[:, ::-1])), key=np.sum)
    local = cv2.blur(squares[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN], (4, 4)).ravel()
    largest, median = np.sqrt(np.abs([local.max(), np.sort(local)[len(local) // 2]]))
    return bool(largest < _LOCAL_DIFFERENCE + _UNEVENNESS * median)


def _similar_pairs(fingerprints: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    """Sort by random-hyperplane hashes and compare only neighbours: n log n, not all pairs."""
    joined = b"".join(image.sketch for image in fingerprints)
    sketches = np.frombuffer(joined, np.int8).reshape(-1, SIDE * SIDE)
    indices = np.flatnonzero(sketches.any(axis=1))
    if len(indices) < 2:
        return
    unit = sketches[indices].astype(np.float32)
    unit /= np.sqrt(np.einsum("ij,ij->i", unit, unit))[:, None]
    symmetric = np.ascontiguousarray(unit[:, ::2])  # the part that mirroring leaves unchanged
    symmetric -= symmetric.mean(axis=0) * (
        len(indices) > 1000
    )  # spreads aligned faces over buckets
    random = np.random.default_rng(0)
    for _ in range(_TABLES):
        planes = random.standard_normal((symmetric.shape[1], _BITS), np.float32)
        projections = symmetric @ planes
        codes = (projections > 0) @ (1 << np.arange(_BITS))
        order = np.lexsort((projections[:, 0], codes))  # in a full bucket, the closest side by side
        for gap in range(1, _NEIGHBOURS + 1):
            first, second = order[:-gap], order[gap:]
            together = codes[first] == codes[second]
            first, second = first[together], second[together]
            one, other = unit[first], unit[second]
            plain = np.einsum("ij,ij->i", one, other)
            mirrored = np.einsum("ij,ij->i", one * _MIRROR, other)
            alike = np.maximum(plain, mirrored) >= SIMILARITY
            yield from zip(
                indices[first[alike]].tolist(), indices[second[alike]].tolist(), strict=True
            )
