"""From what a user calls a model to its file."""

import logging
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike

BUNDLED_FOLDER = Path(__file__).with_name("models")
BUNDLED = ("default", "tiny")  # ONNX files
LARGE = "large"  # a head for a network that is downloaded
NAMES = (*BUNDLED, LARGE)
_MODEL_FILE, _SETTINGS_FILE = "model.onnx", "settings.json"  # in a run folder

log = logging.getLogger(__name__)


def is_run_folder(path: PathLike) -> bool:
    return any(Path(path, name).is_file() for name in (_MODEL_FILE, _SETTINGS_FILE))


def is_bundled(model: PathLike) -> bool:
    """Whether `model` names a bundled model. A user's run folder of the same name comes first."""
    return model in NAMES and not is_run_folder(model)


def bundled_file(name: str) -> Path:
    return BUNDLED_FOLDER / f"{name}.{'safetensors' if name == LARGE else 'onnx'}"


def find_model(model: PathLike | None) -> Path:
    """The file for a bundled model's name, a run folder or a path. None is the default model."""
    if model is None or is_bundled(model):
        return bundled_file(str(model or "default"))
    if model in NAMES:
        log.warning("using the run folder ./%s, not the bundled model of that name", model)
    path = Path(model)
    if is_run_folder(path):
        path /= _MODEL_FILE
        if not path.exists():
            raise SoftbioError(f"{path} is missing; finish the run with: softbio train --resume")
    if not path.is_file():
        raise SoftbioError(
            f"no model at {path}; give a model file, a run folder or one of: {', '.join(NAMES)}"
        )
    return path
