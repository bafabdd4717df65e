"""Turn the convolutions of an ONNX graph into 8-bit ones."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime import quantization

from softbio.deploy.bias_correction import correct_biases
from softbio.deploy.float_layers import float_layers
from softbio.deploy.probing import Feed
from softbio.deploy.quiet import root_logger_guarded

_FEW_FEEDS = 8  # enough to choose layers and correct biases; ranges need more


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantise(graph: bytes, feeds: Sequence[Feed]) -> onnx.ModelProto:
    """`feeds` are real inputs, which set each layer's range.

    Weights get 7 bits. With 8, an x86 processor that lacks the VNNI instructions
    saturates its 16-bit sums, and the same file gives worse answers there than elsewhere.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folded, target = Path(scratch, "folded.onnx"), Path(scratch, "int8.onnx")
        options = onnxruntime.SessionOptions()  # to fold batch norm first
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        original, few = onnx.load(folded), feeds[:_FEW_FEEDS]
        with root_logger_guarded():
            quantization.quantize_static(
                folded,
                target,
                _Reader(feeds),
                per_channel=True,
                reduce_range=True,
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
                nodes_to_exclude=float_layers(original, few),
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
            )
        model = onnx.load(target)
    correct_biases(model, original, few)
    _widen_colours(model.graph)
    return model


def _widen_colours(graph: onnx.GraphProto) -> None:
    """Repeat the colours' mean and scale along a row of pixels.

    Int8 runs with channels last, where three values at a time take as long as all the convolutions.
    """
    shapes = {value.name: value.type.tensor_type.shape.dim for value in graph.value_info}
    colours = {t.name: t for t in graph.initializer if tuple(t.dims) == (1, 3, 1, 1)}
    for node in graph.node:
        if node.op_type in ("Sub", "Mul") and (tensor := colours.pop(node.input[1], None)):
            row = numpy_helper.to_array(tensor).repeat(shapes[node.output[0]][3].dim_value or 1, 3)
            tensor.CopyFrom(numpy_helper.from_array(row, tensor.name))
            if tensor.name in shapes:
                shapes[tensor.name][3].dim_value = row.shape[3]
