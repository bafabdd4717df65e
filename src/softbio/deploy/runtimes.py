"""Run an exported model in its own runtime, on one thread."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np

from softbio.core.errors import needs_extra
from softbio.runtime.model import Model, ModelInfo, Probabilities
from softbio.runtime.timing import Runnable

SUFFIXES = {"onnx": ".onnx", "openvino": ".xml", "litert": ".tflite"}
_PACKAGES = {"onnx": "onnxruntime", "openvino": "openvino", "litert": "ai_edge_litert"}


def installed(format: str) -> bool:
    return importlib.util.find_spec(_PACKAGES[format]) is not None


def import_openvino() -> Any:
    """OpenVINO and NNCF report usage on import, unless their telemetry package cannot be found."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    with needs_extra("openvino"):
        import openvino

    return openvino


def _info_beside(path: Path) -> ModelInfo:
    return ModelInfo.from_json(path.with_suffix(".json").read_text(encoding="utf-8"), path)


class OpenVinoModel:
    def __init__(self, path: Path, info: ModelInfo) -> None:
        self.info = info
        # Left alone, it computes in bfloat16 wherever it can, and answers vary by processor.
        options = {
            "INFERENCE_NUM_THREADS": 1,
            "INFERENCE_PRECISION_HINT": "f32",
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled = import_openvino().Core().compile_model(path, "CPU", options)

    def __call__(self, faces: np.ndarray) -> Probabilities:
        outputs = self._compiled(faces)
        return {task.name: outputs[index] for index, task in enumerate(self.info.tasks)}


class LiteRtModel:
    def __init__(self, path: Path, info: ModelInfo) -> None:
        with needs_extra("litert"):
            from ai_edge_litert.interpreter import Interpreter

        self.info = info
        self._interpreter = Interpreter(model_path=str(path), num_threads=1)
        self._run = self._interpreter.get_signature_runner()

    def __call__(self, faces: np.ndarray) -> Probabilities:
        outputs = [self._run(image=face[None]) for face in faces]  # the graph takes one at a time
        return {t.name: np.concatenate([own[t.name] for own in outputs]) for t in self.info.tasks}


def open_runtime(path: Path, info: ModelInfo | None = None) -> Runnable:
    if path.suffix == SUFFIXES["onnx"]:
        return Model(path)
    kind = OpenVinoModel if path.suffix == SUFFIXES["openvino"] else LiteRtModel
    return kind(path, info or _info_beside(path))
