"""Open an ONNX file in ONNX Runtime, on the processor, an NVIDIA GPU or an Apple chip."""

from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime

from softbio.core.errors import SoftbioError, first_line

onnxruntime.disable_telemetry_events()  # for Windows, and for a runtime imported before softbio


class _Provider(NamedTuple):
    name: str
    options: dict[str, Any]
    install: str


_CPU = "CPUExecutionProvider"
_PROVIDERS = {
    # TF32 would change the answers, and the default search times every kernel for each batch size.
    "cuda": _Provider(
        "CUDAExecutionProvider",
        {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"},
        "with an NVIDIA GPU and its driver, run: "
        'pip uninstall -y onnxruntime && pip install "onnxruntime-gpu[cuda,cudnn]"',
    ),
    # The older format computes in 16 bits.
    "coreml": _Provider(
        "CoreMLExecutionProvider",
        {"ModelFormat": "MLProgram"},
        "on macOS 12 or later, run: pip install --upgrade onnxruntime",
    ),
}


def open_session(path: Path, threads: int = 1, device: str = "cpu") -> onnxruntime.InferenceSession:
    """One thread suits these small networks best: callers spread images over cores instead.

    A device other than `cuda` and `coreml` means ONNX Runtime's own kernels for the processor.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # fatal only: an error is raised, and need not be printed too
    options.enable_mem_pattern = False  # it would keep one plan for each input shape ever seen
    data = path.read_bytes()  # as bytes, a model cannot name other files to load
    try:
        session = onnxruntime.InferenceSession(data, options, providers=[_CPU])
    except Exception as error:  # the runtime's error types share no base class
        raise SoftbioError(
            f"{path} is damaged or is not an ONNX model; copy it again ({first_line(error)})"
        ) from error
    if device in _PROVIDERS:
        _move(session, device)
    return session


def _move(session: onnxruntime.InferenceSession, device: str) -> None:
    provider = _PROVIDERS[device]
    if provider.name in onnxruntime.get_available_providers():
        if device == "cuda" and hasattr(onnxruntime, "preload_dlls"):
            onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
        session.set_providers([(provider.name, provider.options), _CPU])
    # When a provider cannot start, ONNX Runtime goes on with the processor.
    if provider.name not in session.get_providers():
        raise SoftbioError(f"the device '{device}' is not available; {provider.install}")
