"""The model file: one ONNX graph, uint8 RGB in and probabilities out, that describes itself."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.core.tasks import Task
from softbio.media.geometry import Crop
from softbio.runtime.sessions import find_model, open_session

FORMAT = 1
METADATA_KEY = "softbio"
INPUT = "image"
CHECKSUM_KEY = "softbio.crc32"
BLANK_CHECKSUM = "--------"

Probabilities = dict[str, np.ndarray]  # task -> [faces, classes]


@dataclass(frozen=True)
class ModelInfo:
    tasks: tuple[Task, ...]
    crop: Crop
    unsure_below: float = 0.7
    # "female" and "male": [answered rightly, out of], on labelled faces kept out of training.
    gender_rates: dict[str, list[int]] | None = None
    training: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, origin: PathLike) -> "ModelInfo":
        stored = json.loads(text)
        if stored.pop("format") > FORMAT:
            raise SoftbioError(f"{origin} was written by a newer softbio; upgrade to open it")
        tasks = tuple(Task(task["name"], tuple(task["classes"])) for task in stored.pop("tasks"))
        crop = stored.pop("crop")
        landmarks = crop["landmarks"] and tuple(map(tuple, crop["landmarks"]))
        return cls(tasks, Crop(crop["height"], crop["width"], landmarks), **stored)


def _checksum_entry(value: str) -> bytes:
    """How protobuf stores the checksum's metadata entry."""
    return CHECKSUM_KEY.encode() + b"\x12\x08" + value.encode()


def seal(data: bytes) -> bytes:
    """Fill in the blank checksum of a serialised model with the CRC-32 of those very bytes."""
    return data.replace(_checksum_entry(BLANK_CHECKSUM), _checksum_entry(f"{zlib.crc32(data):08x}"))


class Model:
    """A loaded model. Safe to call from many threads."""

    def __init__(self, model: PathLike | None = None, threads: int = 1) -> None:
        self.path = find_model(model)
        self._session = open_session(self.path, threads)
        metadata = self._session.get_modelmeta().custom_metadata_map
        if METADATA_KEY not in metadata:
            raise SoftbioError(f"{self.path} is not a softbio model: it has no softbio metadata")
        # Flipped bits in the weights still load, and would give wrong answers without a sign.
        if checksum := metadata.get(CHECKSUM_KEY):
            data = self.path.read_bytes()
            if (
                seal(data.replace(_checksum_entry(checksum), _checksum_entry(BLANK_CHECKSUM)))
                != data
            ):
                raise SoftbioError(f"{self.path} is damaged: its checksum is wrong; copy it again")
        self.info = ModelInfo.from_json(metadata[METADATA_KEY], self.path)

    def __call__(self, faces: np.ndarray) -> Probabilities:
        """`faces` is uint8 [n, height, width, 3]."""
        outputs = self._session.run(None, {INPUT: faces})
        return {task.name: output for task, output in zip(self.info.tasks, outputs, strict=True)}
