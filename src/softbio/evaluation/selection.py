"""Which samples to score, and whether a model met any of them in training."""

import logging
from collections.abc import Sequence
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.data.duplicates import copy_groups
from softbio.data.fingerprints import fingerprint_all
from softbio.data.labels import folder_split, plain_spelling
from softbio.data.samples import Sample
from softbio.runs.folder import RunFolder
from softbio.runs.split import SplitRecord

log = logging.getLogger(__name__)


def training_split(model: Path) -> list[SplitRecord]:
    """The split of the run that made `model`; empty if it lies in no run, or that run's export."""
    run = RunFolder.of_model(model)
    return run.read_split() if run else []


def select(
    samples: Sequence[Sample], split: str | None, run: Sequence[SplitRecord]
) -> tuple[str, list[Sample]]:
    """A split's name and samples: the data's, or else the one that a run drew from that data."""
    if split == "all":
        return split, list(samples)
    wanted = folder_split(split or "test")
    if not wanted:
        raise SoftbioError(f"no split '{split}'; choose from: test, val, train, all")
    sides = [sample.split for sample in samples]
    if run and not {"val", "test"} & set(sides):
        roles = {record.digest: "train" if record.trained_on else record.role for record in run}
        fingerprints, _ = fingerprint_all([sample.path for sample in samples])
        by_path = {path: roles.get(image.digest) for path, image in fingerprints.items()}
        drawn = [by_path.get(sample.path) for sample in samples]
        if "test" in drawn and sum(map(bool, drawn)) > len(samples) / 2:
            sides = drawn
    if wanted == "test" and "test" not in sides and "val" in sides:
        log.info("There is no test split, so val is scored")
        wanted = "val"
    if wanted in sides:
        return wanted, [
            sample for sample, side in zip(samples, sides, strict=True) if side == wanted
        ]
    if split and any(sides):
        raise SoftbioError(
            f"the data has no '{wanted}' split; to score everything, use --split all"
        )
    return "all", list(samples)


def seen_in_training(samples: Sequence[Sample], run: Sequence[SplitRecord]) -> int:
    """How many samples were in the run's training: as a file, as a copy, or by their subject."""
    trained = [record for record in run if record.trained_on]
    fingerprints, _ = fingerprint_all([s.path for s in samples] + [r.path for r in trained])
    digest_of = {path: image.digest for path, image in fingerprints.items()}
    group_of = dict(zip(fingerprints, copy_groups(list(fingerprints.values())), strict=True))
    digests = {record.digest for record in trained}
    copies = {group_of[r.path] for r in trained if digest_of.get(r.path) == r.digest}
    readable = [sample for sample in samples if sample.path in fingerprints]

    def person(image: Sample | SplitRecord) -> str | None:
        return image.subject and plain_spelling(image.subject)

    # Subject 17 of another data set is someone else, so names count only within the same set.
    named = {(record.digest, person(record)) for record in run if record.subject}
    same_set = any((digest_of[sample.path], person(sample)) in named for sample in readable)
    subjects = {person(record) for record in trained if same_set} - {None}
    return sum(
        digest_of[s.path] in digests or group_of[s.path] in copies or person(s) in subjects
        for s in readable
    )
