"""Seeded splits that keep each subject, and all copies of a picture, on one side."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from softbio.core.errors import SoftbioError
from softbio.data.duplicates import copy_groups, equal_pairs, group
from softbio.data.fingerprints import Fingerprint
from softbio.data.samples import Sample

HELD_OUT = ("val", "test")
TRAINING = ("labelled", "calibration", "unlabelled")
MAX_CALIBRATION = 2000
RANDOM_TO_TEST = 0.5  # of the labels picked at random; the rest of them calibrate


@dataclass(frozen=True, slots=True)
class Entry:
    """A readable sample and its part in a run: a role in TRAINING or HELD_OUT, or "excluded"."""

    sample: Sample
    digest: bytes
    group: int
    role: str


def leak_groups(samples: Sequence[Sample], copies: Sequence[int]) -> list[int]:
    return group(len(samples), enumerate(copies), equal_pairs(s.subject for s in samples))


def hold_out(
    samples: Sequence[Sample],
    fingerprints: Sequence[Fingerprint],
    tasks: Sequence[str],
    share: float,
    seed: int,
) -> list[Entry]:
    """Honour the given split, or draw a test split. The training side starts as unlabelled."""
    groups = leak_groups(samples, copy_groups(fingerprints))
    entries = [
        Entry(s, fingerprint.digest, group, s.split if s.split in HELD_OUT else "unlabelled")
        for s, fingerprint, group in zip(samples, fingerprints, groups, strict=True)
    ]
    if share and not any(entry.role in HELD_OUT for entry in entries):
        kept = {entry.group for entry in entries if entry.sample.split == "train"}
        free = [e for e in entries if e.group not in kept and _has_label(e, tasks)]
        drawn = _draw_groups(free, tasks, share, RANDOM_TO_TEST, f"test {seed}")
        entries = [
            replace(e, role="test") if e.group in drawn and _has_label(e, tasks) else e
            for e in entries
        ]
    held = {entry.group for entry in entries if entry.role in HELD_OUT}
    return [
        replace(e, role="excluded") if e.group in held and e.role not in HELD_OUT else e
        for e in entries
    ]


def reveal_labels(
    entries: Sequence[Entry], tasks: Sequence[str], count: int | None, calibration: float, seed: int
) -> list[Entry]:
    """Keep `count` training labels and erase the rest, so that nothing later can read them."""
    labelled = [e for e in entries if e.role == "unlabelled" and _has_label(e, tasks)]
    if count is not None and count > len(labelled):
        raise SoftbioError(
            f"--labels is {count}, but only {len(labelled)} training images have one"
        )
    kept = _stratified(labelled, tasks, f"labels {seed}")[:count]
    apart: set[int] = set()
    if calibration:
        apart = _draw_groups(kept, tasks, calibration, 1, f"calibration {seed}", MAX_CALIBRATION)
    roles = {id(e): "calibration" if e.group in apart else "labelled" for e in kept}
    revealed = []
    for entry in entries:
        if id(entry) in roles:
            entry = replace(entry, role=roles[id(entry)])
        elif entry.role not in HELD_OUT:
            entry = replace(entry, sample=Sample(entry.sample.path, subject=entry.sample.subject))
        revealed.append(entry)
    return revealed


def _has_label(entry: Entry, tasks: Sequence[str]) -> bool:
    return any(entry.sample.label(task) for task in tasks)


def _stratified(entries: Sequence[Entry], tasks: Sequence[str], seed: str) -> list[Entry]:
    """An order in which every prefix has each class in proportion, and at least once if it can.

    It depends on the pictures and not on their names or order, so moving files changes nothing.
    """
    strata = defaultdict(list)
    for entry in entries:
        lot = hashlib.blake2s(seed.encode() + entry.digest, digest_size=8).digest()
        strata[tuple(entry.sample.stratum(task) for task in tasks)].append((lot, entry))
    ranked = []
    for members in strata.values():
        members.sort(key=lambda member: member[0])
        for rank, (lot, entry) in enumerate(members):
            ranked.append((rank and (rank + 0.5) / len(members), lot, entry))
    return [entry for *_, entry in sorted(ranked, key=lambda item: item[:2])]


def _draw_groups(
    entries: Sequence[Entry],
    tasks: Sequence[str],
    share: float,
    random_share: float,
    seed: str,
    most: int | None = None,
) -> set[int]:
    """Whole groups to set apart, which leave some of every class behind.

    They hold about `random_share` of the entries that were picked at random, `share` of those
    that do not say, and none that was chosen: those are the hard ones, and no fair sample.
    """
    members = defaultdict(list)
    for entry in entries:
        members[entry.group].append(tuple(entry.sample.stratum(task) for task in tasks))
    left = Counter(stratum for strata in members.values() for stratum in strata)
    barred = {entry.group for entry in entries if entry.sample.picked == "chosen"}
    drawn: set[int] = set()
    for picked, fraction in (("random", random_share), (None, share)):
        candidates = [entry for entry in entries if entry.sample.picked == picked]
        count = min(round(fraction * len(candidates)), most or len(candidates))
        for entry in _stratified(candidates, tasks, seed):
            if count <= 0:
                break
            strata = members[entry.group]
            if entry.group in drawn or entry.group in barred or len(strata) > 2 * count:
                continue
            taken = Counter(strata)
            if all(left[stratum] > number for stratum, number in taken.items()):
                drawn.add(entry.group)
                left.subtract(taken)
                count -= len(strata)
    return drawn
