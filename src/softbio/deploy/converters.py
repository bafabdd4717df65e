"""Each runtime's own converter. `faces` are real images for int8 ranges, or None for float."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from softbio.core.errors import needs_extra
from softbio.core.threads import chunks
from softbio.deploy.runtimes import import_openvino
from softbio.runtime.model import INPUT, Model


def to_onnx(model: Model, target: Path, faces: np.ndarray | None) -> None:
    if faces is None:
        shutil.copyfile(model.path, target)
        return
    with needs_extra("train"):
        from softbio.deploy.int8 import quantise
        from softbio.training.networks.model_file import serialise

    feeds = ({INPUT: np.stack(batch)} for batch in chunks(faces, 8))
    graph = quantise(model.path.read_bytes(), feeds)
    training = {key: value for key, value in model.info.training.items() if key != "architecture"}
    target.write_bytes(serialise(graph, replace(model.info, training=training | {"int8": True})))


def to_openvino(model: Model, target: Path, faces: np.ndarray | None) -> None:
    openvino = import_openvino()
    converted = openvino.Core().read_model(model.path.read_bytes())
    if faces is not None:
        with needs_extra("openvino"):
            import nncf

        nncf.set_log_level(logging.ERROR)
        samples = nncf.Dataset([face[None] for face in faces])
        converted = nncf.quantize(
            converted, samples, preset=nncf.QuantizationPreset.MIXED, subset_size=len(faces)
        )
    openvino.save_model(converted, target, compress_to_fp16=True)


def to_litert(model: Model, target: Path, faces: np.ndarray | None) -> None:
    with needs_extra("litert"):
        import litert_torch
        import torch
        from ai_edge_quantizer import qtyping, quantizer

        from softbio.training.networks.model_file import Deployed, load_network

    class Named(Deployed):
        def forward(self, image: torch.Tensor) -> dict[str, torch.Tensor]:  # type: ignore[override]
            return dict(
                zip((task.name for task in model.info.tasks), super().forward(image), strict=True)
            )

    example = torch.zeros(1, model.info.crop.height, model.info.crop.width, 3, dtype=torch.uint8)
    network = Named(load_network(model.path)[0]).eval()
    litert_torch.convert(network, sample_kwargs={INPUT: example}).export(str(target))
    if faces is not None:
        converter, names = (
            quantizer.Quantizer(bytearray(target.read_bytes())),
            qtyping.TFLOperationName,
        )
        for operation in (names.CONV_2D, names.DEPTHWISE_CONV_2D, names.ADD, names.PAD):
            converter.add_static_config(".*", operation, activation_num_bits=8, weight_num_bits=8)
        ranges = converter.calibrate({"serving_default": [{INPUT: face[None]} for face in faces]})
        target.write_bytes(converter.quantize(ranges).quantized_model)


CONVERTERS = {"onnx": to_onnx, "openvino": to_openvino, "litert": to_litert}
