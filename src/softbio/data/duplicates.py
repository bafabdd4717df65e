"""Group copies of one picture: identical, resized, recompressed or mirrored."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from softbio.data.fingerprints import SIDE, Fingerprint

SIMILARITY = 0.95  # the least correlation of two sketches that makes them copies
_TABLES, _BITS, _NEIGHBOURS = 24, 20, 6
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


def copy_groups(prints: Sequence[Fingerprint]) -> list[int]:
    return group(len(prints), equal_pairs(p.digest for p in prints), _near_pairs(prints))


def _near_pairs(prints: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    """Sort by random-hyperplane hashes and compare only neighbours: n log n, not all pairs."""
    sketches = np.frombuffer(b"".join(p.sketch for p in prints), np.int8).reshape(-1, SIDE * SIDE)
    rows = np.flatnonzero(sketches.any(axis=1))
    if len(rows) < 2:
        return
    unit = sketches[rows].astype(np.float32)
    unit /= np.sqrt(np.einsum("ij,ij->i", unit, unit))[:, None]
    symmetric = np.ascontiguousarray(unit[:, ::2])  # the part that mirroring leaves unchanged
    symmetric -= symmetric.mean(axis=0) * (len(rows) > 1000)  # spreads aligned faces over buckets
    random = np.random.default_rng(0)
    for _ in range(_TABLES):
        planes = random.standard_normal((symmetric.shape[1], _BITS), np.float32)
        codes = (symmetric @ planes > 0) @ (1 << np.arange(_BITS))
        order = np.argsort(codes, kind="stable")
        for gap in range(1, _NEIGHBOURS + 1):
            first, second = order[:-gap], order[gap:]
            together = codes[first] == codes[second]
            first, second = first[together], second[together]
            one, other = unit[first], unit[second]
            plain = np.einsum("ij,ij->i", one, other)
            mirrored = np.einsum("ij,ij->i", one * _MIRROR, other)
            alike = np.maximum(plain, mirrored) >= SIMILARITY
            yield from zip(rows[first[alike]].tolist(), rows[second[alike]].tolist(), strict=True)
