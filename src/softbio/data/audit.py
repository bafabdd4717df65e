"""`inspect`: what a data set holds, and what in it would make a score too good."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from softbio.data.duplicates import copy_groups
from softbio.data.fingerprints import fingerprint_all
from softbio.data.reading import Data, read_dataset
from softbio.data.samples import Sample, column_names
from softbio.data.splits import HELD_OUT

_MOST_VALUES = 50  # a column with more distinct values than this is not a grouping
_RANDOM_TEST_SHARE = 0.3


def inspect(data: Data) -> dict[str, Any]:
    """Counts, duplicates and leaks. With no image on disk, the label files are still audited."""
    dataset = read_dataset(data)
    prints, unreadable = fingerprint_all([sample.path for sample in dataset.samples])
    samples = [sample for sample in dataset.samples if sample.path in prints]
    marks = [prints[sample.path] for sample in samples]
    copies = copy_groups(marks)
    identical, alike = _groups([mark.digest for mark in marks]), _groups(copies)
    described = samples or dataset.missing
    keys = list(zip(copies or range(len(described)), (s.subject for s in described), strict=True))
    leaked = _leaks(keys, [sample.split in HELD_OUT for sample in described])
    lots = random.Random(0)
    drawn = [lots.random() < _RANDOM_TEST_SHARE for _ in described]

    counts = {}
    for name in ("split", "gender", "age", *column_names(described)):
        values = Counter(value for sample in described if (value := sample.stratum(name)))
        if 0 < len(values) <= _MOST_VALUES:
            counts[name] = dict(sorted(values.items(), key=lambda item: _natural(item[0])))
    return {
        "layout": dataset.layout,
        "images": len(samples),
        "missing": len(dataset.missing),
        "unreadable": len(unreadable),
        "subjects": len({sample.subject for sample in described} - {None}),
        "duplicates": sum(len(rows) - 1 for rows in alike),
        "duplicate_groups": len(alike),
        "identical_groups": len(identical),
        "conflicts": {name: _conflicts(samples, alike, name) for name in counts if name != "split"},
        "leaks": len(leaked),
        "random_split_leak": len(_leaks(keys, drawn)) / max(1, sum(drawn)),
        "counts": counts,
        "notes": dict(dataset.notes),
        "partial": dataset.partial,
        "files": {
            "missing": [sample.path for sample in dataset.missing],
            "unreadable": unreadable,
            "duplicates": [[samples[row].path for row in rows] for rows in alike],
            "leaks": [described[row].path for row in leaked],
        },
    }


def _groups(keys: Sequence[Hashable]) -> list[list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return [own for own in rows.values() if len(own) > 1]


def _conflicts(samples: Sequence[Sample], groups: list[list[int]], column: str) -> int:
    return sum(len({samples[row].label(column) for row in rows} - {None}) > 1 for rows in groups)


def _leaks(keys: Sequence[tuple[int, str | None]], held: Sequence[bool]) -> list[int]:
    """The held-out rows with a copy, or a subject, among the other rows."""
    trained = [key for key, out in zip(keys, held, strict=True) if not out]
    copies, subjects = {copy for copy, _ in trained}, {subject for _, subject in trained} - {None}
    return [
        row
        for row, (copy, subject) in enumerate(keys)
        if held[row] and (copy in copies or subject in subjects)
    ]


def _natural(text: str) -> tuple[int, str]:
    digits = text.partition("-")[0].rstrip("+")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else -1, text
