"""Recognise a layout and read it."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.data.layouts import adience, celeba, fairface, folders, imdb_wiki, label_file, utkface
from softbio.data.samples import Dataset, Sample, merge
from softbio.media.sources import IMAGE_SUFFIXES, expand, walk

Data = PathLike | Sequence[PathLike] | Dataset
log = logging.getLogger(__name__)


def as_list(paths: PathLike | Sequence[PathLike] | None) -> list[str]:
    many = [paths] if isinstance(paths, str | os.PathLike) else paths or []
    return [os.fspath(path) for path in many]


def read_dataset(data: Data, unlabeled: PathLike | Sequence[PathLike] | None = None) -> Dataset:
    """One table from any number of data sets, and folders of unlabelled images."""
    spellings: label_file.Spellings = {}
    parts = [data] if isinstance(data, Dataset) else [_read(p, spellings) for p in as_list(data)]
    notes: Counter[str] = sum((part.notes for part in parts), Counter())
    disputed = {path: columns for part in parts for path, columns in part.disputed.items()}
    by_path = defaultdict(list)
    for part in parts:
        for sample in part.samples:
            by_path[sample.path].append(sample)
        if repeated := len(part.samples) - len({sample.path for sample in part.samples}):
            notes["a repeated row, joined to the first"] += repeated
    samples = {}
    for path, repeats in by_path.items():
        samples[path] = repeats[0]
        if len(repeats) > 1:
            samples[path], columns = merge(repeats)
            if columns:
                disputed[path] = columns
    for path in map(os.path.abspath, expand(as_list(unlabeled), IMAGE_SUFFIXES)):
        samples.setdefault(path, Sample(path))
    return Dataset(
        " + ".join(dict.fromkeys(part.layout for part in parts)),
        list(samples.values()),
        [sample for part in parts for sample in part.missing],
        notes,
        all(part.partial for part in parts if part.missing),
        disputed,
    )


def announce(dataset: Dataset) -> None:
    """Say what the reader mapped, left out or could not find, and stop if nothing is left."""
    if not dataset.samples:
        example = f", such as {dataset.missing[0].path}" if dataset.missing else ""
        raise SoftbioError(f"no images were found: {len(dataset.missing):,} are missing{example}")
    for note, count in dataset.notes.items():
        log.info("%s × %s", f"{count:,}", note)
    if dataset.disputed:
        path, columns = next(iter(dataset.disputed.items()))
        log.warning(
            "%s images are listed with labels that disagree, which are left out, such as the %s of %s",
            f"{len(dataset.disputed):,}",
            columns[0],
            path,
        )
    if missing := dataset.missing:
        level = logging.INFO if dataset.partial else logging.WARNING
        log.log(
            level, "%s listed images are missing, such as %s", f"{len(missing):,}", missing[0].path
        )


def _read(source: str, spellings: label_file.Spellings) -> Dataset:
    root = Path(os.path.abspath(source))
    if root.is_file():
        return label_file.read(root, spellings)
    if not root.is_dir():
        raise SoftbioError(f"{source} does not exist")
    images = list(walk(root))
    if files := _find(root, celeba.MARKER):
        return celeba.read(root, files[0], images)
    if files := _find(root, fairface.MARKER):
        return fairface.read(root, files, images)
    if files := _find(root, adience.MARKER):
        return adience.read(root, files, images)
    if files := _find(root, imdb_wiki.MARKER):
        return imdb_wiki.read(files, images)
    if not images:
        raise SoftbioError(f"{source} holds no images")
    if utkface.recognise(images):
        return utkface.read(images)
    dataset = folders.read(root, images)
    files = [root / name for name in ("labels.csv", "labels.xlsx") if (root / name).is_file()]
    if not files or any(sample.gender or sample.age for sample in dataset.samples):
        return dataset
    listed = label_file.read(files[0], spellings)
    named = {sample.path for sample in listed.samples}
    listed.samples.extend(
        Sample(s.path, split=s.split) for s in dataset.samples if s.path not in named
    )
    return listed


def _find(root: Path, pattern: str) -> list[Path]:
    """Label files lie in the root, or in one of the folders that the releases use."""
    places = (".", "Anno", "Folds", "wiki", "wiki_crop", "imdb", "imdb_crop")
    return [file for place in places for file in sorted((root / place).glob(pattern))]
