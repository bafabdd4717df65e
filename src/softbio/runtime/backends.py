"""Run a network in OpenVINO or LiteRT, from any number of threads."""

import queue
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from softbio.core.errors import SoftbioError, first_line, needs_extra

INPUT = "image"
# Faces, uint8 [n, height, width, 3], to each task's probabilities, in the tasks' order.
Network = Callable[[np.ndarray], Sequence[np.ndarray]]


def import_openvino() -> Any:
    """OpenVINO reports usage on import, unless its telemetry package cannot be found."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    with needs_extra("openvino"):
        import openvino

    return openvino


def open_openvino(path: Path) -> Network:
    """An ONNX file, or OpenVINO's own .xml, on the processor."""
    core = import_openvino().Core()
    options = {
        "INFERENCE_NUM_THREADS": 1,
        "ENABLE_CPU_PINNING": False,
        # Left alone, it computes in bfloat16 wherever it can, and answers vary by processor.
        "INFERENCE_PRECISION_HINT": "f32",
    }

    def open_copy() -> Network:
        graph = core.read_model(path if path.suffix == ".xml" else path.read_bytes())
        compiled = core.compile_model(graph, "CPU", options)
        return lambda faces: compiled(faces).to_tuple()

    return _Copies(path, open_copy)


def open_litert(path: Path, outputs: Sequence[str]) -> Network:
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ModuleNotFoundError as error:  # the 'litert' extra is for converting, and needs torch
        raise SoftbioError(f"{path} needs LiteRT; run: pip install ai-edge-litert") from error

    def open_copy() -> Network:
        interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
        run = interpreter.get_signature_runner()

        def network(faces: np.ndarray) -> list[np.ndarray]:
            answers = [run(**{INPUT: face[None]}) for face in faces]  # the graph takes one face
            return [np.concatenate([answer[name] for answer in answers]) for name in outputs]

        return network

    return _Copies(path, open_copy)


class _Copies:
    """These runtimes serve one caller at a time, so callers that overlap each get a copy."""

    def __init__(self, path: Path, open_copy: Callable[[], Network]) -> None:
        self._open_copy = open_copy
        self._idle: queue.SimpleQueue[Network] = queue.SimpleQueue()
        try:
            self._idle.put(open_copy())
        except (RuntimeError, ValueError) as error:
            raise SoftbioError(
                f"{path} is damaged or incomplete; copy it again ({first_line(error)})"
            ) from error

    def __call__(self, faces: np.ndarray) -> Sequence[np.ndarray]:
        try:
            network = self._idle.get_nowait()
        except queue.Empty:
            network = self._open_copy()
        try:
            return network(faces)
        finally:
            self._idle.put(network)
