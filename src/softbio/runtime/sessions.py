"""Find an ONNX file and open it in ONNX Runtime."""

from pathlib import Path

import cv2
import onnxruntime

from softbio.core.errors import SoftbioError, first_line
from softbio.core.files import PathLike

BUNDLED_FOLDER = Path(__file__).with_name("models")
BUNDLED = ("default", "tiny")

onnxruntime.disable_telemetry_events()  # for Windows, and for a runtime imported before softbio


def find_model(model: PathLike | None) -> Path:
    """The file for a bundled model's name, a run folder or a path."""
    if model is None or model in BUNDLED:
        return BUNDLED_FOLDER / f"{model or 'default'}.onnx"
    path = Path(model)
    if path.is_dir():
        path /= "model.onnx"
        if not path.exists():
            raise SoftbioError(f"{path} is missing; finish the run with: softbio train --resume")
    if not path.exists():
        raise SoftbioError(
            f"no model at {path}; give an ONNX file, a run folder or one of: {', '.join(BUNDLED)}"
        )
    return path


def open_session(path: Path, threads: int = 1) -> onnxruntime.InferenceSession:
    """One thread suits these small networks best: callers spread images over cores instead."""
    cv2.setNumThreads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # it would keep one plan for each input shape ever seen
    data = path.read_bytes()  # as bytes, a model cannot name other files to load
    try:
        return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # the runtime's error types share no base class
        raise SoftbioError(
            f"{path} is damaged or is not an ONNX model; copy it again ({first_line(error)})"
        ) from error
