"""The JSON file beside an export: the model's description, its files' checksums, and its run."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

from softbio.core.errors import SoftbioError
from softbio.runtime.info import ModelInfo


def sidecar_of(export: Path) -> Path:
    """Exports that differ only in their format share one."""
    return export.with_suffix(".json")


def export_files(export: Path) -> list[Path]:
    """OpenVINO keeps the weights in a second file."""
    return [export, export.with_suffix(".bin")] if export.suffix == ".xml" else [export]


def sidecar_text(export: Path, info: ModelInfo, destination: Path, run: Path | None) -> str:
    """The sidecar for `export` once it is in the folder `destination`."""
    earlier = _stored(destination / export.name).get("checksums", {})
    checksums = earlier | {file.suffix: _checksum(file) for file in export_files(export)}
    stored = {**json.loads(info.to_json()), "checksums": checksums}
    if run:
        # Relative, so that it holds no user's name, and lasts when a project's folder is moved.
        same_drive = run.resolve().drive == destination.resolve().drive
        place = (
            os.path.relpath(run.resolve(), destination.resolve()) if same_drive else run.resolve()
        )
        stored["run"] = Path(place).as_posix()
    return json.dumps(stored)


def read_sidecar(export: Path) -> ModelInfo:
    """The description of `export`, once its files have been checked against it."""
    sidecar = sidecar_of(export)
    for file in (sidecar, *export_files(export)):
        if not file.exists():
            raise SoftbioError(f"{file} is missing; copy every file that softbio export wrote")
    info = ModelInfo.from_json(sidecar.read_text(encoding="utf-8", errors="replace"), sidecar)
    checksums = _stored(export).get("checksums", {})
    for file in export_files(export):
        if file.suffix in checksums and checksums[file.suffix] != _checksum(file):
            raise SoftbioError(
                f"{file} is damaged, or {sidecar.name} is another export's; copy them again"
            )
    return info


def exported_from(export: Path) -> Path | None:
    """Where the run folder was that `export` came from, if its sidecar says."""
    run = _stored(export).get("run")
    return (export.resolve().parent / run).resolve() if isinstance(run, str) else None


def _stored(export: Path) -> dict[str, Any]:
    """Empty if there is no sidecar: a model can lie beside any JSON file of the same name."""
    try:
        stored = json.loads(sidecar_of(export).read_bytes())
    except OSError, ValueError:
        return {}
    return stored if isinstance(stored, dict) and "checksums" in stored else {}


def _checksum(file: Path) -> str:
    return f"{zlib.crc32(file.read_bytes()):08x}"
