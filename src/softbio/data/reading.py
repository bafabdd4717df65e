"""Recognise a layout and read it."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.data.layouts import adience, celeba, fairface, folders, imdb_wiki, label_file, utkface
from softbio.data.samples import Dataset, Sample
from softbio.media.sources import IMAGE_SUFFIXES, expand, walk

Data = PathLike | Sequence[PathLike] | Dataset
log = logging.getLogger(__name__)


def as_list(paths: PathLike | Sequence[PathLike] | None) -> list[str]:
    many = [paths] if isinstance(paths, str | os.PathLike) else paths or []
    return [os.fspath(path) for path in many]


def read_dataset(data: Data, unlabeled: PathLike | Sequence[PathLike] | None = None) -> Dataset:
    """One table from any number of data sets, and folders of unlabelled images."""
    parts = [data] if isinstance(data, Dataset) else [_read(path) for path in as_list(data)]
    notes: Counter[str] = sum((part.notes for part in parts), Counter())
    samples: dict[str, list[Sample]] = {}
    for sample in (sample for part in parts for sample in part.samples):
        same_file = samples.setdefault(sample.path, [])
        if sample in same_file:
            notes["left out: a repeated row"] += 1
        else:
            same_file.append(sample)
    for path in map(os.path.abspath, expand(as_list(unlabeled), IMAGE_SUFFIXES)):
        samples.setdefault(path, [Sample(path)])
    return Dataset(
        " + ".join(dict.fromkeys(part.layout for part in parts)),
        [sample for same_file in samples.values() for sample in same_file],
        [sample for part in parts for sample in part.missing],
        notes,
        all(part.partial for part in parts if part.missing),
    )


def announce(dataset: Dataset) -> None:
    """Say what the reader mapped, left out or could not find, and stop if nothing is left."""
    if not dataset.samples:
        example = f", such as {dataset.missing[0].path}" if dataset.missing else ""
        raise SoftbioError(f"no images were found: {len(dataset.missing):,} are missing{example}")
    for note, count in dataset.notes.items():
        log.info("%s × %s", f"{count:,}", note)
    if missing := dataset.missing:
        level = logging.INFO if dataset.partial else logging.WARNING
        log.log(
            level, "%s listed images are missing, such as %s", f"{len(missing):,}", missing[0].path
        )


def _read(source: str) -> Dataset:
    root = Path(os.path.abspath(source))
    if root.is_file():
        return label_file.read(root)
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
    return utkface.read(images) if utkface.recognise(images) else folders.read(root, images)


def _find(root: Path, pattern: str) -> list[Path]:
    """Label files lie in the root, or in one of the folders that the releases use."""
    places = (".", "Anno", "Folds", "wiki", "wiki_crop", "imdb", "imdb_crop")
    return [file for place in places for file in sorted((root / place).glob(pattern))]
