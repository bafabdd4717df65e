"""`export`: convert, run the result on real faces, and keep it only if it holds up."""

import contextlib
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.data.labels import parse_age
from softbio.data.reading import Data, read_dataset
from softbio.data.samples import Sample
from softbio.data.splits import HELD_OUT, TRAINING
from softbio.deploy.checking import MOST_DISAGREEMENT, MOST_LOSS, Check, Trial, compare
from softbio.deploy.converters import CONVERTERS
from softbio.deploy.runtimes import SUFFIXES, open_runtime
from softbio.evaluation.selection import run_split
from softbio.runtime.model import Model
from softbio.runtime.sessions import BUNDLED_FOLDER

RANGE_FACES = 300


@dataclass(frozen=True)
class Export:
    path: Path
    checks: dict[str, Check]


def export(
    model: PathLike,
    format: str = "onnx",
    *,
    int8: bool = False,
    data: Data | None = None,
    crops: bool = False,
    out: PathLike | None = None,
) -> Export:
    """Write the converted model, and its metadata as JSON, into the folder `out`."""
    if format not in CONVERTERS:
        raise SoftbioError(f"no format '{format}'; choose from: {', '.join(CONVERTERS)}")
    original = Model(model)
    if data:
        samples = read_dataset(data).samples
    else:
        samples, crops = _run_samples(original), not original.info.training.get("aligned")
    # Int8 ranges are learned, so they come from other images than the ones that judge them.
    held = [sample for sample in samples if sample.split in HELD_OUT]
    rest = [sample for sample in samples if sample.split not in HELD_OUT]
    if not held or not rest:
        held, rest = [s for i, s in enumerate(samples) if i % 4 or not int8], samples[::4]
    trial = Trial.cut(held, original.info, crops)
    ranges = Trial.cut(rest, original.info, crops, RANGE_FACES).faces if int8 else None

    bundled = original.path.parent == BUNDLED_FOLDER
    folder = Path(out or ("export" if bundled else original.path.parent / "export"))
    name = original.path.stem + "-int8" * int8 + SUFFIXES[format]
    if (folder / name).resolve() == original.path.resolve():
        raise SoftbioError(f"the export would replace {original.path}; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        target = Path(scratch, name)
        with contextlib.redirect_stdout(sys.stderr):  # converters talk, and that is not a result
            CONVERTERS[format](original, target, ranges)
        checks = compare(trial, original, open_runtime(target, original.info))
        for task, check in checks.items():
            if not check.passed:
                limit = (
                    f"{MOST_DISAGREEMENT:.0%}"
                    if check.loss is None
                    else f"{MOST_LOSS * 100} points"
                )
                cure = "; export without --int8, or train a backbone with plain ReLUs" * int8
                raise SoftbioError(f"refused: on {task}, {check}, and the limit is {limit}{cure}")
        target.with_suffix(".json").write_text(original.info.to_json(), encoding="utf-8")
        for file in Path(scratch).iterdir():
            file.replace(folder / file.name)
    return Export(folder / name, checks)


def _run_samples(model: Model) -> list[Sample]:
    rows = [row for row in run_split(model.path) if row["role"] in (*TRAINING, *HELD_OUT)]
    if not rows:
        raise SoftbioError(
            f"an export is checked on real faces, and {model.path.name} has no run; give --data"
        )
    others = [task.name for task in model.info.tasks if task.name not in ("gender", "age")]
    return [
        Sample(
            row["path"],
            row.get("gender") or None,
            parse_age(row.get("age", "")),
            split=row["role"] if row["role"] in HELD_OUT else "train",
            columns={name: row[name] for name in others if row[name]},
        )
        for row in rows
    ]
