"""Each runtime's own converter. `faces` are real images for int8 ranges, or None for float."""

import contextlib
import itertools
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from softbio.core.errors import needs_extra
from softbio.deploy.quiet import root_logger_guarded
from softbio.runtime.backends import import_openvino
from softbio.runtime.model import BATCH, INPUT, Model, serialise

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Model, target: Path, faces: np.ndarray | None) -> None:
    if faces is None:
        shutil.copyfile(model.path, target)
        return
    with needs_extra("train"):
        graph = _int8_graph(model, faces)
    training = {key: value for key, value in model.info.training.items() if key != "architecture"}
    target.write_bytes(serialise(graph, replace(model.info, training=training | {"int8": True})))


def to_openvino(model: Model, target: Path, faces: np.ndarray | None) -> None:
    openvino = import_openvino()
    if faces is None:
        graph = model.path.read_bytes()
    else:
        with needs_extra("openvino"):
            graph = _int8_graph(model, faces).SerializeToString()
    openvino.save_model(openvino.Core().read_model(graph), target, compress_to_fp16=True)


def _int8_graph(model: Model, faces: np.ndarray) -> onnx.ModelProto:
    from softbio.deploy.int8 import quantise

    feeds = [{INPUT: np.stack(batch)} for batch in itertools.batched(faces, BATCH)]
    return quantise(model.path.read_bytes(), feeds)


def to_litert(model: Model, target: Path, faces: np.ndarray | None) -> None:
    with needs_extra("litert"):
        import litert_torch
        import torch
        from ai_edge_quantizer import qtyping, quantizer

        from softbio.training.networks.model_file import Deployed, load_network

    class Named(Deployed):
        def forward(self, image: torch.Tensor) -> dict[str, torch.Tensor]:  # type: ignore[override]
            outputs = zip(model.info.tasks, super().forward(image), strict=True)
            return {task.name: output for task, output in outputs}

    example = torch.zeros(1, model.info.crop.height, model.info.crop.width, 3, dtype=torch.uint8)
    network = Named(load_network(model.path)[0]).eval()
    litert_torch.convert(network, sample_kwargs={INPUT: example}).export(str(target))
    if faces is not None:
        converter = quantizer.Quantizer(bytearray(target.read_bytes()))
        names = qtyping.TFLOperationName
        for operation in (names.CONV_2D, names.DEPTHWISE_CONV_2D, names.ADD, names.PAD):
            converter.add_static_config(".*", operation, activation_num_bits=8, weight_num_bits=8)
        ranges = converter.calibrate({"serving_default": [{INPUT: face[None]} for face in faces]})
        target.write_bytes(converter.quantize(ranges).quantized_model)


class Format(NamedTuple):
    suffix: str
    runtime_module: str
    converter: Callable[[Model, Path, np.ndarray | None], None]


FORMATS = {
    "onnx": Format(".onnx", "onnxruntime", to_onnx),
    "openvino": Format(".xml", "openvino", to_openvino),
    "litert": Format(".tflite", "ai_edge_litert", to_litert),
}


def convert(model: Model, format: str, target: Path, faces: np.ndarray | None = None) -> None:
    # Converters print their progress, and standard output is for results.
    with root_logger_guarded(), contextlib.redirect_stdout(sys.stderr):
        FORMATS[format].converter(model, target, faces)
