"""`export`: convert, run the result on real faces, and keep it only if it holds up."""

import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.data.reading import Data, read_dataset
from softbio.data.samples import Sample
from softbio.data.splits import HELD_OUT
from softbio.deploy.checking import Check, CheckSet, compare
from softbio.deploy.converters import FORMATS, convert
from softbio.runs.folder import RunFolder
from softbio.runtime.model import Model
from softbio.runtime.names import BUNDLED_FOLDER
from softbio.runtime.sidecar import read_sidecar, sidecar_of, sidecar_text

RANGE_FACES = 300  # how many faces set int8's ranges


@dataclass(frozen=True)
class Export:
    """A converted model. It can be given wherever a model is taken.

    Attributes:
        path: The model's file.
        checks: For each task, how its answers differ from the original's.
    """

    path: Path
    checks: dict[str, Check]

    def __fspath__(self) -> str:
        return str(self.path)


def export(
    model: PathLike,
    format: str = "onnx",
    *,
    int8: bool = False,
    data: Data | None = None,
    crops: bool = False,
    out: PathLike | None = None,
) -> Export:
    """Convert a model for another runtime or to 8 bits, and check the result on real faces.

    Args:
        model: A run folder, an ONNX file or a bundled model's name.
        format: `onnx`, `openvino` or `litert`.
        int8: Compute with 8-bit integers, which is smaller and often faster.
        data: Images to check on, in any layout that `evaluate` reads. By default, the run's.
        crops: Each image in `data` is already one face or eye region.
        out: The folder to write to. By default, `export` in the run folder.

    Returns:
        The file that was written, and the results of the check.

    Raises:
        SoftbioError: The converted model is worse than the original. Nothing is written.
    """
    if format not in FORMATS:
        raise SoftbioError(f"no format '{format}'; choose from: {', '.join(FORMATS)}")
    original = Model(model)
    if original.path.suffix in (".xml", ".tflite") or original.info.training.get("int8"):
        raise SoftbioError(f"{original.path} is an export; give the model that it was made from")
    bundled = original.path.parent == BUNDLED_FOLDER
    folder = Path(out or ("export" if bundled else original.path.parent / "export"))
    target = folder / (original.path.stem + ("-int8" if int8 else "") + FORMATS[format].suffix)
    _check_target(target, original)

    run = RunFolder.of_model(original.path)
    if data:
        samples = read_dataset(data).samples
    elif run:
        samples = [r.sample() for r in run.read_split() if r.trained_on or r.held_out]
        crops = not original.info.training.get("aligned")
    else:
        raise SoftbioError(
            f"an export is checked on real faces, and {original.path.name} has no run; give --data"
        )
    for_ranges, for_check = _divide(samples, int8, from_run=not data)
    check_set = CheckSet.cut(for_check, original.info, crops)
    range_faces = CheckSet.cut(for_ranges, original.info, crops).faces if int8 else None

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        candidate = Path(scratch, target.name)
        convert(original, format, candidate, range_faces)
        sidecar = sidecar_text(candidate, original.info, folder, run.path if run else None)
        sidecar_of(candidate).write_text(sidecar, encoding="utf-8")
        checks = compare(check_set, original, Model(candidate))
        for task, check in checks.items():
            if not check.passed:
                raise SoftbioError(
                    f"refused: on {task}, {check}, and the limit is {check.broken_limit}; "
                    + _advice(original, int8)
                )
        for file in Path(scratch).iterdir():
            file.replace(folder / file.name)
    return Export(target, checks)


def _check_target(target: Path, original: Model) -> None:
    """Exports of one name share their sidecar, so they must be of one model."""
    if target.resolve() == original.path.resolve():
        raise SoftbioError(f"the export would replace {original.path}; choose another --out")
    for other in (target.with_suffix(".xml"), target.with_suffix(".tflite")):
        if other != target and other.exists() and read_sidecar(other) != original.info:
            raise SoftbioError(
                f"{other} is another model's, and needs {sidecar_of(other).name}; "
                "remove it, or choose another --out"
            )


def _divide(samples: list[Sample], int8: bool, from_run: bool) -> tuple[list[Sample], list[Sample]]:
    """The samples that set int8's ranges, and the others, which judge it, held-out ones first."""
    shuffled = random.Random(0).sample(samples, len(samples))
    held_out = [sample for sample in shuffled if sample.split in HELD_OUT]
    rest = [sample for sample in shuffled if sample.split not in HELD_OUT]
    if not rest:
        held_out, rest = [], held_out
    if held_out or from_run:  # a label that the model may have trained on proves nothing
        rest = [Sample(sample.path) for sample in rest]
    count = min(RANGE_FACES, len(rest), len(samples) // 2) if int8 else 0
    return rest[:count], held_out + rest[count:]


def _advice(original: Model, int8: bool) -> str:
    if not int8:
        return "choose another --format"
    graph = original.path.read_bytes()
    # These operators' outputs span ranges that 8 bits hold badly.
    if original.path.parent != BUNDLED_FOLDER and (b"HardSwish" in graph or b"Sigmoid" in graph):
        return (
            "export without --int8, or train with a backbone of plain ReLUs, such as "
            "--backbone mobilenetv4_conv_small.e2400_r224_in1k"
        )
    return "export without --int8, or try another --format"
