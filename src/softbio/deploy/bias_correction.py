"""Take the mean error of rounded weights out of each convolution's bias.

Most inputs follow a ReLU and are positive, so the rounding errors shift a whole channel, and the
shifts add up from layer to layer (Nagel et al., 2019, "Data-Free Quantization").
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from softbio.deploy.probing import Feed, probe


def correct_biases(
    model: onnx.ModelProto, original: onnx.ModelProto, feeds: Sequence[Feed]
) -> None:
    """Change `model`, which ONNX Runtime's quantiser made from `original`. `feeds` are real inputs."""
    floats = {tensor.name: tensor for tensor in original.graph.initializer}
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    # A convolution's weights and bias each come from a node whose inputs are integers and a scale.
    sources = {node.output[0]: node.input for node in model.graph.node}

    def integers_and_scale(name: str) -> tuple[np.ndarray, np.ndarray]:
        integers, scale = sources[name][:2]
        return numpy_helper.to_array(tensors[integers]), numpy_helper.to_array(tensors[scale])

    def rounding_error(name: str) -> np.ndarray:
        weights, scale = integers_and_scale(name)
        exact = numpy_helper.to_array(floats[sources[name][0].removesuffix("_quantized")])
        return weights * scale.reshape(-1, 1, 1, 1) - exact

    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    layers = [node for node in convolutions if len(node.input) == 3 and node.input[2] in sources]
    errors = [rounding_error(layer.input[1]) for layer in layers]
    for layer, shift in zip(layers, _mean_outputs(model, layers, errors, feeds), strict=True):
        bias, scale = integers_and_scale(layer.input[2])
        stored = tensors[sources[layer.input[2]][0]]
        corrected = (bias - np.round(shift / scale)).astype(bias.dtype)
        stored.CopyFrom(numpy_helper.from_array(corrected, stored.name))


def _mean_outputs(
    model: onnx.ModelProto,
    layers: Sequence[onnx.NodeProto],
    weights: Sequence[np.ndarray],
    feeds: Sequence[Feed],
) -> list[np.ndarray]:
    """What each layer would give in each channel, on average, with these weights and no bias."""
    extended = onnx.ModelProto()
    extended.CopyFrom(model)
    means: dict[str, list[np.ndarray]] = {}
    for number, (layer, values) in enumerate(zip(layers, weights, strict=True)):
        kernel, output = f"twin_{number}_kernel", f"twin_{number}_output"
        twin = helper.make_node("Conv", [layer.input[0], kernel], [output])
        twin.attribute.extend(layer.attribute)
        extended.graph.initializer.append(numpy_helper.from_array(values, kernel))
        extended.graph.node.append(twin)
        means[output] = []
    for output, values in probe(extended, list(means), feeds):
        means[output].extend(values.mean(axis=(2, 3)))
    return [np.mean(of_images, axis=0) for of_images in means.values()]
