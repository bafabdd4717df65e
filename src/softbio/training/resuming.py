"""Check that a run is taken up with the options, images and labels that it began with."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from softbio.core.errors import SoftbioError
from softbio.data.fingerprints import Fingerprint
from softbio.data.samples import Sample
from softbio.data.splits import HELD_OUT, TRAINING, Entry
from softbio.runs.folder import RunFolder
from softbio.training.config import Recipe
from softbio.training.methods import find_method
from softbio.training.settings import Settings, flag


def stored_settings(run: RunFolder, given: Mapping[str, Any]) -> tuple[Settings, Recipe]:
    """What `run` began with. `given` holds the options that were named now; they must agree."""
    stored = run.read_settings()
    try:
        del stored["format"]
        recipe = Recipe(**stored.pop("recipe"))
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in stored.items()
        }
        settings = Settings(**values)
    except (KeyError, TypeError) as error:
        raise SoftbioError(f"{run.settings_file} is damaged: {error}") from error

    parse = find_method(settings.method).default_hyperparameters.parse
    for name, value in given.items():
        was = getattr(settings, name)
        same = parse(was) == parse({**was, **value}) if name == "hyperparameters" else was == value
        if not same:
            began = f"without {flag(name)}" if was in (None, ()) else f"with {flag(name)} {was}"
            raise SoftbioError(f"{run} began {began}; keep that, or use a new --out")
    return settings, recipe


def stored_entries(
    run: RunFolder,
    samples: Sequence[Sample],
    fingerprints: Sequence[Fingerprint],
    tasks: Sequence[str],
    labels_are_hidden: bool,
) -> list[Entry]:
    """The run's images with the roles, and in the order, that it gave them.

    They are not drawn again, since another release or processor might draw them otherwise.
    """

    def changed(path: str, how: str) -> SoftbioError:
        return SoftbioError(
            f"the images or labels have changed since {run} began ({path} {how}); use a new --out"
        )

    waiting: dict[bytes, deque[Sample]] = defaultdict(deque)
    for sample, fingerprint in zip(samples, fingerprints, strict=True):
        waiting[fingerprint.digest].append(sample)
    entries = []
    for index, record in enumerate(run.read_split()):
        if not waiting[record.digest]:
            raise changed(record.path, "is gone or edited")
        sample = waiting[record.digest].popleft()
        if record.role == "excluded" or (record.role == "unlabelled" and labels_are_hidden):
            sample = Sample(sample.path, subject=sample.subject, split=sample.split)
        if any(sample.label(task) != record.labels.get(task) for task in tasks):
            raise changed(record.path, "has another label")
        if record.role != "excluded" and sample.split and not _agree(sample.split, record.role):
            raise changed(record.path, "is in another split")
        entries.append(Entry(replace(sample, split=None), record.digest, index, record.role))
    for new in waiting.values():
        if new:
            raise changed(new[0].path, "is new")
    held_out = {entry.sample.subject for entry in entries if entry.role in HELD_OUT} - {None}
    for entry in entries:
        if entry.role in TRAINING and entry.sample.subject in held_out:
            raise changed(entry.sample.path, "now shares its subject with a held-out image")
    return entries


def _agree(split: str, role: str) -> bool:
    return role in TRAINING if split == "train" else role == split
