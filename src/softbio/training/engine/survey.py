"""A first look at a run's images: which can be read, what to learn, and which are held out."""

import logging
from dataclasses import dataclass

from softbio.core.errors import SoftbioError
from softbio.data.fingerprints import Fingerprint, fingerprint_all
from softbio.data.reading import announce
from softbio.data.samples import Dataset
from softbio.data.splits import TRAINING, Entry, hold_out
from softbio.data.task_choice import choose_tasks
from softbio.runs.folder import RunFolder
from softbio.training.resuming import stored_entries
from softbio.training.settings import Settings

log = logging.getLogger(__name__)
SHOWN_FAULTS = 5  # `skipped.csv` has them all


@dataclass(frozen=True)
class Survey:
    task_names: tuple[str, ...]
    entries: list[Entry]  # the readable images
    roles_are_final: bool  # a resumed run's are; a new run has yet to reveal its labels
    fingerprints: dict[str, Fingerprint]  # by path
    skipped: list[tuple[str, str]]  # path, and why
    faults: int  # how many of those were unreadable, or missing from the user's own list

    @property
    def training_paths(self) -> list[str]:
        return [entry.sample.path for entry in self.entries if entry.role in TRAINING]

    @property
    def training_fingerprints(self) -> list[Fingerprint]:
        return [self.fingerprints[path] for path in self.training_paths]

    @property
    def pool_size(self) -> int:
        return sum(entry.role in ("labelled", "unlabelled") for entry in self.entries)


def take_survey(dataset: Dataset, settings: Settings, run: RunFolder) -> Survey:
    announce(dataset)
    names = choose_tasks(dataset.samples, settings.tasks)
    by_path, unreadable = fingerprint_all([sample.path for sample in dataset.samples])
    for path, why in list(unreadable.items())[:SHOWN_FAULTS]:
        log.warning("%s: %s", path, why)
    samples = [sample for sample in dataset.samples if sample.path in by_path]
    fingerprints = [by_path[sample.path] for sample in samples]
    if resumed := run.split_file.exists():
        entries = stored_entries(run, samples, fingerprints, names, settings.labels is not None)
    else:
        entries = hold_out(samples, fingerprints, names, settings.test_share, settings.seed)

    skipped = [*unreadable.items(), *((sample.path, "missing") for sample in dataset.missing)]
    faults = len(unreadable) + (0 if dataset.partial else len(dataset.missing))
    survey = Survey(tuple(names), entries, resumed, by_path, skipped, faults)
    if survey.pool_size < 2:
        raise SoftbioError(f"only {survey.pool_size} readable images are left to train on")
    return survey
