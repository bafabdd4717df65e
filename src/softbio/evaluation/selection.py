"""Which samples to score, and whether a model met any of them in training."""

import logging
from collections.abc import Sequence
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.data.duplicates import copy_groups
from softbio.data.fingerprints import fingerprint_all
from softbio.data.labels import folder_split
from softbio.data.samples import Sample
from softbio.data.splits import SPLIT_FILE, TRAINING, load_split

log = logging.getLogger(__name__)
RunSplit = list[dict[str, str]]


def run_split(model: Path) -> RunSplit:
    """The split of the run that `model` lies in; empty if it lies in none."""
    return load_split(model.parent) if (model.parent / SPLIT_FILE).exists() else []


def select(samples: Sequence[Sample], split: str | None, run: RunSplit) -> tuple[str, list[Sample]]:
    """A split's samples: the data's own, or else the one that the model's run drew from them."""
    if split == "all":
        return split, list(samples)
    wanted = folder_split(split or "test")
    if not wanted:
        raise SoftbioError(f"no split '{split}'; choose from: test, val, train, all")
    sides = [sample.split for sample in samples]
    if run and not {"val", "test"} & set(sides):
        roles = {row["digest"]: "train" if row["role"] in TRAINING else row["role"] for row in run}
        prints, _ = fingerprint_all([sample.path for sample in samples])
        drawn = [
            roles.get(prints[s.path].digest.hex()) if s.path in prints else None for s in samples
        ]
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


def seen_in_training(samples: Sequence[Sample], run: RunSplit) -> int:
    """How many samples were in the run's training: as a file, as a copy, or by their subject."""
    trained = [row for row in run if row["role"] in TRAINING]
    paths = [sample.path for sample in samples]
    prints, _ = fingerprint_all([*paths, *(row["path"] for row in trained)])
    groups = dict(zip(prints, copy_groups(list(prints.values())), strict=True))
    digests = {row["digest"] for row in trained}
    unchanged = (
        r["path"]
        for r in trained
        if r["path"] in prints and prints[r["path"]].digest.hex() == r["digest"]
    )
    copies = {groups[path] for path in unchanged}
    # Subject 17 of another data set is someone else, so names count only within the same set.
    known = {(row["digest"], row["subject"]) for row in run}
    readable = [sample for sample in samples if sample.path in prints]
    same_set = any((prints[s.path].digest.hex(), s.subject) in known for s in readable)
    subjects = {row["subject"] for row in trained if same_set}
    return sum(
        prints[s.path].digest.hex() in digests or groups[s.path] in copies or s.subject in subjects
        for s in readable
    )
