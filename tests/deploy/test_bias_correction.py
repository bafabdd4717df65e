import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from softbio.deploy.int8 import quantise


def convolution(weights, groups):
    tensors = {"weights": weights, "bias": np.zeros(len(weights), np.float32)}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["image", *tensors], ["out"], pads=[1] * 4, group=groups)],
        "layer",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["n", 4, 3, 3])],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, ["n", 4, 3, 3])],
        [numpy_helper.from_array(values, name) for name, values in tensors.items()],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])


@pytest.mark.parametrize("groups", [1, 4])
def test_weights_that_round_to_zero_do_not_shift_a_channel(groups):
    weights = np.full((4, 4 // groups, 3, 3), 0.007, np.float32)  # under half of 1 / 64
    weights[:, 0, 1, 1] = 1
    original = convolution(weights, groups).SerializeToString()
    images = np.random.default_rng(0).random((2, 500, 4, 3, 3), np.float32)
    rounded = quantise(original, [{"image": images[0]}]).SerializeToString()
    before, after = (
        onnxruntime.InferenceSession(graph).run(None, {"image": images[1]})[0].mean(axis=(0, 2, 3))
        for graph in (original, rounded)
    )
    assert after == pytest.approx(before, abs=0.002)
