"""CelebA: the official text files, or the Kaggle copy's CSVs."""

import os
from collections.abc import Iterator
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.data.samples import Dataset, Sample
from softbio.data.table import located, read_text

MARKER = "list_attr_celeba.*"
_SPLITS = {"0": "train", "1": "val", "2": "test"}
_SIGNS = {"1": "yes", "-1": "no"}


def read(root: Path, attributes: Path, images: list[str]) -> Dataset:
    # The in-the-wild images have the same names; sorting lets the aligned ones win.
    ordered = sorted(images, key=lambda path: "align" in path[len(str(root)) :])
    paths = {os.path.basename(path)[:6]: path for path in ordered}
    subjects = _pairs(root, "identity_CelebA.*")
    partition = _pairs(root, "list_eval_partition.*")
    dataset = Dataset("celeba", [], partial=True)
    names: list[str] = []
    for line, cells in _rows(attributes):
        if not names:
            lowered = [cell.lower() for cell in cells if cell.lower() != "image_id"]
            names = lowered if "male" in lowered else []
            continue
        file, *values = cells
        if len(values) != len(names) or not _SIGNS.keys() >= set(values):
            with located(attributes, line):
                raise ValueError(f"expected a file name and {len(names)} values of 1 or -1")
        path = paths.get(file[:6])
        male = values[names.index("male")] == "1"
        others = {n: _SIGNS[v] for n, v in zip(names, values, strict=True) if path and n != "male"}
        sample = Sample(
            path or f"{root}/img_align_celeba/{file}",
            gender="male" if male else "female",
            subject=subjects.get(file),
            split=_SPLITS.get(partition.get(file, "")),
            columns=others,
        )
        (dataset.samples if path else dataset.missing).append(sample)
    if not names:
        raise SoftbioError(f"{attributes} has no header line with the 'Male' attribute")
    return dataset


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    text = read_text(path).translate(str.maketrans(',;"', "   "))
    return ((n, cells) for n, line in enumerate(text.split("\n"), 1) if (cells := line.split()))


def _pairs(root: Path, pattern: str) -> dict[str, str]:
    files = [*root.glob(pattern), *root.glob(f"[AaEe][nv][na][ol]/{pattern}")]  # Anno/, Eval/
    return {cells[0]: cells[-1] for file in files[:1] for _, cells in _rows(file)}
