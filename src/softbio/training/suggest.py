"""`suggest`: which unlabelled images to label next."""

import os
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike, atomic, check_suffix
from softbio.core.tables import write_csv
from softbio.data.faces import Cutter
from softbio.data.fingerprints import fingerprint_all
from softbio.data.splits import TRAINING, load_split
from softbio.faces.detector import Detector
from softbio.faces.predictor import Predictor
from softbio.runs.folder import RunFolder
from softbio.training.teachers.cascade import outlier_mask
from softbio.training.teachers.features import FAST, FeatureCache
from softbio.training.teachers.probe import standardise

CANDIDATES = 5000
MOST = 1000


def suggest(run: PathLike, n: int, output: PathLike) -> list[str]:
    """Write a label file to fill in, and beside it a contact sheet. Returns the images' paths."""
    check_suffix(output, ".csv")
    folder, table = Path(run), Path(output)
    sheet = table.with_name(f"{table.stem}-sheet.jpg")
    settings = RunFolder(folder).read_settings()
    info = Predictor(folder).model.info
    if table.exists():
        raise SoftbioError(f"{table} exists and may hold your labels; choose another --output")
    rows = sorted(
        (r for r in load_split(folder) if r["role"] in TRAINING), key=lambda r: r["digest"]
    )
    known = [row["path"] for row in rows if row["role"] != "unlabelled"][:CANDIDATES]
    unknown = [row["path"] for row in rows if row["role"] == "unlabelled"][:CANDIDATES]
    prints, _ = fingerprint_all(known + unknown)
    paths = list({mark.digest: path for path, mark in reversed(prints.items())}.values())
    labelled = torch.from_numpy(np.isin(paths, known))
    if not 1 <= n <= (most := min(MOST, int((~labelled).sum()))):
        raise SoftbioError(
            f"-n must be from 1 to {most}" if most else f"{folder} has no unlabelled images"
        )

    cutter = Cutter(info.crop, Detector(settings["detector"]) if info.training["aligned"] else None)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    features = FeatureCache(FAST, cutter, paths, [prints[p].digest for p in paths], device)(
        torch.arange(len(paths))
    )
    usable = (~outlier_mask(features, labelled)).nonzero()[:, 0]
    picked = most_telling(standardise(features[usable], features[usable]), labelled[usable], n)
    chosen = [paths[row] for row in usable[picked].tolist()]
    _contact_sheet(sheet, cutter.resized(128), chosen)
    tasks = [task.name for task in info.tasks]
    relative = [os.path.relpath(path, table.absolute().parent) for path in chosen]
    lines = ([path, *[""] * len(tasks), "train", number] for number, path in enumerate(relative, 1))
    write_csv(table, ["path", *tasks, "split", "number"], lines)
    return chosen


def most_telling(features: Tensor, labelled: Tensor, count: int) -> list[int]:
    """The rows whose labels would most reduce a linear probe's uncertainty over all the rows.

    Each pick is typical of many images, and unlike the labelled ones and the earlier picks.
    """
    identity = torch.eye(features.shape[1])
    scatter = features.T @ features
    # Row i is the probe's weight covariance times image i's features.
    spread = features @ torch.linalg.inv(identity + features[labelled].T @ features[labelled])
    reach, free, picked = spread @ scatter, ~labelled, []
    for _ in range(min(count, int(free.sum()))):
        variance = (spread * features).sum(dim=1) + 1
        best = int(((reach * spread).sum(dim=1) / variance).masked_fill(~free, -1).argmax())
        shared = (features @ spread[best] / variance[best])[:, None]
        spread, reach = spread - shared * spread[best], reach - shared * reach[best]
        free[best] = False
        picked.append(best)
    return picked


def _contact_sheet(path: Path, cutter: Cutter, images: list[str]) -> None:
    width, height, across = cutter.crop.width + 4, cutter.crop.height + 22, min(10, len(images))
    sheet = Image.new("RGB", (across * width, -(-len(images) // across) * height), "white")
    pen = ImageDraw.Draw(sheet)
    for index, image in enumerate(images):
        left, top = index % across * width + 2, index // across * height
        pen.text((left, top + 2), str(index + 1), "black", font_size=15)
        if (face := cutter(image)) is not None:
            sheet.paste(Image.fromarray(face), (left, top + 20))
    with atomic(path) as partial:
        sheet.save(partial, quality=90)
