"""`suggest`: write a label file of the images most worth labelling next."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from softbio.core.errors import SoftbioError, needs_extra
from softbio.core.files import PathLike, atomic, check_suffix
from softbio.core.tables import write_csv
from softbio.core.tasks import Task
from softbio.data.crops import FaceCropper
from softbio.data.reading import announce, as_list, read_dataset
from softbio.data.samples import Sample
from softbio.data.splits import HELD_OUT
from softbio.data.task_choice import choose_tasks
from softbio.faces.detector import Detector
from softbio.labelling.choosing import LEAST_LABELS, Chooser
from softbio.labelling.label_file import ENCODING, path_cell
from softbio.labelling.pool import Pool, choose_cropper, shuffled
from softbio.labelling.questions import define_task, task_name
from softbio.runs.folder import RunFolder
from softbio.runtime.model import Model

CANDIDATES = 5000  # unlabelled images to choose from, and labelled ones to learn from
MOST = 1000


def suggest(
    run: PathLike,
    n: int,
    output: PathLike,
    *,
    labels: PathLike | Sequence[PathLike] | None = None,
    task: str | Sequence[str] | None = None,
) -> list[str]:
    """Write a label file to fill in, and beside it a numbered contact sheet.

    Args:
        run: A finished run, or a plain folder of images.
        n: How many images to list.
        output: The file to write, .csv or .xlsx. It must not exist.
        labels: For a plain folder, the label files that have been filled in so far.
        task: For a plain folder, the columns to fill in. By default, those that `train` would learn.

    Returns:
        The images' paths. With too few labels to go on, they are a random draw.
    """
    check_suffix(output, ".csv", ".xlsx")
    table, folder = Path(output), RunFolder(run)
    if table.exists():
        raise SoftbioError(f"{table} exists and may hold your labels; choose another --output")
    if not 1 <= n <= MOST:
        raise SoftbioError(f"-n must be from 1 to {MOST}")
    if folder.begun:
        if labels or task:
            raise SoftbioError(f"{run} is a run, which has its own labels and tasks; give a folder")
        info = Model(folder).info
        samples = [record.sample() for record in folder.read_split() if record.trained_on]
        names = [task.name for task in info.tasks]
    else:
        dataset = read_dataset([run, *as_list(labels)])
        announce(dataset)
        samples = [sample for sample in dataset.samples if sample.split not in HELD_OUT]
        names = choose_tasks(samples, [task_name(name) for name in as_list(task)])

    by_path = {sample.path: sample for sample in samples}
    labelled = {s.path for s in samples if any(s.label(name) for name in names)}
    known = shuffled(labelled)[:CANDIDATES]
    unknown = shuffled(by_path.keys() - labelled)[:CANDIDATES]
    if not unknown:
        raise SoftbioError(f"{run} has no unlabelled images")
    if folder.begun:
        detector = Detector(folder.read_settings()["detector"])
        cropper = FaceCropper(info.crop, detector if info.training["aligned"] else None)
    else:
        cropper = choose_cropper(unknown)
    pool = Pool(shuffled([*known, *unknown]), cropper)
    pool.study(names)
    tasks = [defined for name in names if (defined := define_task(name, (), samples))]
    indices, informed = _choose(pool, [by_path[path] for path in pool.paths], tasks, labelled, n)
    chosen = [pool.paths[index] for index in indices]

    _contact_sheet(table.with_name(f"{table.stem}-sheet.jpg"), cropper.resized(128), chosen)
    # A first random draw is a fair sample, from which `train` may take its test images.
    side = "train" if informed or folder.begun else ""
    picked = "chosen" if informed else ""
    rows = [
        [path_cell(path, table), *[""] * len(names), side, number, picked]
        for number, path in enumerate(chosen, 1)
    ]
    header = ["path", *names, "split", "number", "picked"]
    if table.suffix.lower() == ".xlsx":
        _write_workbook(table, header, rows)
    else:
        write_csv(table, header, rows, ENCODING)
    return chosen


def _choose(
    pool: Pool, samples: Sequence[Sample], tasks: Sequence[Task], labelled: set[str], count: int
) -> tuple[list[int], bool]:
    """The images to ask about, an equal share for each task, and whether labels guided that."""
    is_labelled = np.array([sample.path in labelled for sample in samples])
    pool.usable(np.flatnonzero(is_labelled).tolist())  # first, so that of two copies this one stays
    choosers = []
    if is_labelled.sum() >= LEAST_LABELS:
        pool.describe(range(len(samples)))
    if pool.features is not None:
        described = np.flatnonzero(pool.described).tolist()
        for task in tasks:
            answers = {i: label for i in described if (label := samples[i].label(task.name))}
            if (chooser := Chooser(task, pool.features, answers)).fitted:
                choosers.append(chooser)
    chosen: list[int] = []
    random, free = np.random.default_rng(0), ~is_labelled & ~pool.dropped
    for done, chooser in enumerate(choosers):
        share = (count - len(chosen)) // (len(choosers) - done)
        chosen += chooser.choose(np.flatnonzero(free), share, random) if share else []
        free[chosen] = False
    chosen += pool.first_usable(free, count - len(chosen))
    if len(chosen) < count:
        raise SoftbioError(f"-n is {count}, but only {len(chosen)} usable images are unlabelled")
    return chosen, bool(choosers)


def _write_workbook(path: Path, header: list[str], rows: list[list[Any]]) -> None:
    """Every cell is formatted as text, so that Excel makes no date of 3-9, and no formula."""
    with needs_extra("report"):
        import openpyxl

    workbook = openpyxl.Workbook()
    sheet = workbook.active
    for line, values in enumerate([header, *rows], 1):
        for column, value in enumerate(values, 1):
            cell = sheet.cell(line, column, str(value))
            cell.data_type, cell.number_format = "s", "@"
    sheet.column_dimensions["A"].width = max(len(row[0]) for row in rows) + 2
    sheet.freeze_panes = "A2"
    with atomic(path) as partial:
        workbook.save(partial)


def _contact_sheet(path: Path, cropper: FaceCropper, images: list[str]) -> None:
    width, height, across = cropper.crop.width + 4, cropper.crop.height + 22, min(10, len(images))
    sheet = Image.new("RGB", (across * width, -(-len(images) // across) * height), "white")
    pen = ImageDraw.Draw(sheet)
    for index, image in enumerate(images):
        left, top = index % across * width + 2, index // across * height
        pen.text((left, top + 2), str(index + 1), "black", font_size=15)
        if (face := cropper(image)) is not None:
            sheet.paste(Image.fromarray(face), (left, top + 20))
    with atomic(path) as partial:
        sheet.save(partial, quality=90)
