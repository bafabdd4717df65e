"""A model file, loaded: uint8 RGB faces in and probabilities out, in whichever runtime it needs."""

import itertools
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from softbio.core.errors import SoftbioError, needs_extra
from softbio.core.files import PathLike
from softbio.media.geometry import Crop
from softbio.runtime.backends import INPUT as INPUT
from softbio.runtime.backends import Network, open_litert, open_openvino
from softbio.runtime.devices import check_device
from softbio.runtime.info import ModelInfo as ModelInfo
from softbio.runtime.names import LARGE, bundled_file, find_model
from softbio.runtime.sessions import open_session
from softbio.runtime.sidecar import read_sidecar

if TYPE_CHECKING:
    import onnx

METADATA_KEY = "softbio"
CHECKSUM_KEY = "softbio.crc32"
BLANK_CHECKSUM = "--------"
BATCH = 8  # larger batches of faces fall out of the processor's cache
# The exports that only their own runtime can read, and the devices that it has.
_EXPORT_DEVICES = {".xml": ("auto", "cpu", "openvino"), ".tflite": ("auto", "cpu")}

Probabilities = dict[str, np.ndarray]  # task -> [faces, classes]


class Runnable(Protocol):
    """What the rest of softbio needs of a model."""

    path: Path
    info: ModelInfo

    def __call__(self, faces: np.ndarray) -> Probabilities: ...


@runtime_checkable
class Cascade(Runnable, Protocol):
    """A quick model, and a slow one that reconsiders its doubtful answers."""

    quick: Runnable

    def crop_for(self, landmarks: np.ndarray, height: int, width: int) -> Crop: ...

    def is_doubtful(self, answers: Probabilities) -> np.ndarray: ...

    def reconsider(self, views: Sequence[np.ndarray], quick: Probabilities) -> Probabilities: ...


def stages(model: Runnable) -> tuple[Runnable, Cascade | None]:
    """The model that sees every face, and the cascade that reconsiders its answers, if any."""
    return (model.quick, model) if isinstance(model, Cascade) else (model, None)


def run_in_batches(model: Runnable, faces: Sequence[np.ndarray]) -> Probabilities:
    """The answers for at least one face, in order."""
    parts = [model(np.stack(batch)) for batch in itertools.batched(faces, BATCH)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def load_model(model: PathLike | None = None, device: str = "auto") -> Runnable:
    """The model that a user means by a name, a run folder or a file."""
    path = find_model(model)
    if path != bundled_file(LARGE):
        return Model(path, device=device)
    with needs_extra("large"):
        from softbio.runtime.large import LargeModel

        return LargeModel(path, device)


class Model:
    """An ONNX file that describes itself, or an export with its sidecar. Thread-safe.

    `auto` is the processor: for a network this small, another device takes longer to start than
    thousands of faces take to run.
    """

    def __init__(self, model: PathLike | None = None, *, device: str = "auto") -> None:
        check_device(device)
        self.path = find_model(model)
        if self.path == bundled_file(LARGE):
            raise SoftbioError(
                f"'{LARGE}' is not a single file that a device could run, so it serves only to "
                "predict, count and evaluate; use 'default' here"
            )
        open_file = _open_export if self.path.suffix in _EXPORT_DEVICES else _open_onnx
        self.info, self._network = open_file(self.path, device)

    def __call__(self, faces: np.ndarray) -> Probabilities:
        """`faces` is uint8 [n, height, width, 3]."""
        outputs = self._network(faces)
        return {task.name: output for task, output in zip(self.info.tasks, outputs, strict=True)}


def _open_onnx(path: Path, device: str) -> tuple[ModelInfo, Network]:
    session = open_session(path, device=device)
    metadata = session.get_modelmeta().custom_metadata_map
    if METADATA_KEY not in metadata:
        raise SoftbioError(f"{path} is not a softbio model: it has no softbio metadata")
    # Flipped bits in the weights still load, and would give wrong answers without a sign.
    if checksum := metadata.get(CHECKSUM_KEY):
        data = path.read_bytes()
        if _seal(data.replace(_checksum_entry(checksum), _checksum_entry(BLANK_CHECKSUM))) != data:
            raise SoftbioError(f"{path} is damaged: its checksum is wrong; copy it again")
    info = ModelInfo.from_json(metadata[METADATA_KEY], path)
    if device == "openvino":
        return info, open_openvino(path)
    return info, lambda faces: session.run(None, {INPUT: faces})


def _open_export(path: Path, device: str) -> tuple[ModelInfo, Network]:
    if device not in _EXPORT_DEVICES[path.suffix]:
        raise SoftbioError(f"{path} cannot run on '{device}'; for that, give the model's ONNX file")
    info = read_sidecar(path)
    if path.suffix == ".xml":
        return info, open_openvino(path)
    return info, open_litert(path, [task.name for task in info.tasks])


def serialise(model: onnx.ModelProto, info: ModelInfo) -> bytes:
    """The bytes of a model file: the graph, its description and its checksum."""
    from onnx import helper  # the base install reads model files without it

    helper.set_model_props(model, {METADATA_KEY: info.to_json(), CHECKSUM_KEY: BLANK_CHECKSUM})
    return _seal(model.SerializeToString())


def _seal(data: bytes) -> bytes:
    """Fill in the blank checksum of a serialised model with the CRC-32 of those very bytes."""
    return data.replace(_checksum_entry(BLANK_CHECKSUM), _checksum_entry(f"{zlib.crc32(data):08x}"))


def _checksum_entry(value: str) -> bytes:
    """How protobuf stores the checksum's metadata entry."""
    return CHECKSUM_KEY.encode() + b"\x12\x08" + value.encode()
