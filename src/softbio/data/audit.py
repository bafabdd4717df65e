"""`inspect`: what a data set holds, and what in it would make a score too good."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import TypedDict

from softbio.data.duplicates import copy_groups
from softbio.data.fingerprints import fingerprint_all
from softbio.data.reading import Data, read_dataset
from softbio.data.samples import Sample, column_names
from softbio.data.splits import HELD_OUT

_MOST_VALUES = 50  # a column with more distinct values than this is not a grouping
_RANDOM_TEST_SHARE = 0.3


class AuditFiles(TypedDict):
    """The paths behind an audit's counts."""

    missing: list[str]
    unreadable: dict[str, str]  # path -> why
    duplicates: list[list[str]]
    leaks: list[str]
    disputed: list[str]  # listed more than once, with labels that disagree


class Audit(TypedDict):
    """What `inspect` returns; docs/data.md has each key."""

    layout: str
    images: int
    missing: int
    unreadable: int
    subjects: int
    duplicates: int
    duplicate_groups: int
    identical_groups: int
    conflicts: dict[str, int]  # by column
    leaks: int
    random_split_leak: float
    counts: dict[str, dict[str, int]]  # by column, then by value
    notes: dict[str, int]
    partial: bool
    files: AuditFiles


def inspect(data: Data) -> Audit:
    """Count a data set's images and labels, and find its duplicates and leaks.

    Args:
        data: A label file, class folders or a public data set, or a list of these.

    Returns:
        The counts, and the paths behind them. With no image on disk, the label files are audited.
    """
    dataset = read_dataset(data)
    by_path, unreadable = fingerprint_all([sample.path for sample in dataset.samples])
    samples = [sample for sample in dataset.samples if sample.path in by_path]
    fingerprints = [by_path[sample.path] for sample in samples]
    copies = copy_groups(fingerprints)
    identical, alike = _groups([image.digest for image in fingerprints]), _groups(copies)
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
    conflicts = Counter(column for columns in dataset.disputed.values() for column in columns)
    conflicts.update({name: _conflicts(samples, alike, name) for name in counts if name != "split"})
    return {
        "layout": dataset.layout,
        "images": len(samples),
        "missing": len(dataset.missing),
        "unreadable": len(unreadable),
        "subjects": len({sample.subject for sample in described} - {None}),
        "duplicates": sum(len(group) - 1 for group in alike),
        "duplicate_groups": len(alike),
        "identical_groups": len(identical),
        "conflicts": dict(conflicts),
        "leaks": len(leaked),
        "random_split_leak": len(_leaks(keys, drawn)) / max(1, sum(drawn)),
        "counts": counts,
        "notes": dict(dataset.notes),
        "partial": dataset.partial,
        "files": {
            "missing": [sample.path for sample in dataset.missing],
            "unreadable": unreadable,
            "duplicates": [[samples[index].path for index in group] for group in alike],
            "leaks": [described[index].path for index in leaked],
            "disputed": list(dataset.disputed),
        },
    }


def _groups(keys: Sequence[Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return [group for group in groups.values() if len(group) > 1]


def _conflicts(samples: Sequence[Sample], groups: list[list[int]], column: str) -> int:
    return sum(
        len({samples[index].label(column) for index in group} - {None}) > 1 for group in groups
    )


def _leaks(keys: Sequence[tuple[int, str | None]], held: Sequence[bool]) -> list[int]:
    """The held-out images with a copy, or a subject, among the others."""
    trained = [key for key, out in zip(keys, held, strict=True) if not out]
    copies, subjects = {copy for copy, _ in trained}, {subject for _, subject in trained} - {None}
    return [
        index
        for index, (copy, subject) in enumerate(keys)
        if held[index] and (copy in copies or subject in subjects)
    ]


def _natural(text: str) -> tuple[int, str]:
    digits = text.partition("-")[0].rstrip("+")
    return int(digits) if digits.isdecimal() and len(digits) < 10 else -1, text
