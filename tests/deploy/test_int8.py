import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from softbio.deploy.int8 import quantise

IMAGES = np.random.default_rng(0).random((2, 500, 4, 3, 3), np.float32)


def convolutions(*kernels, groups=1, bias=True):
    """A graph of one convolution after another."""
    nodes, tensors, last = [], {}, "image"
    for number, kernel in enumerate(kernels):
        own = {f"kernel{number}": kernel}
        if bias:
            own[f"bias{number}"] = np.full(len(kernel), 1e-4 * number)
        name, pads = f"layer{number}", [kernel.shape[-1] // 2] * 4
        nodes.append(helper.make_node("Conv", [last, *own], [name], name, pads=pads, group=groups))
        tensors, last = tensors | own, name
    graph = helper.make_graph(
        nodes,
        "layers",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["n", 4, 3, 3])],
        [helper.make_tensor_value_info(last, TensorProto.FLOAT, ["n", "channels", 3, 3])],
        [numpy_helper.from_array(np.float32(values), name) for name, values in tensors.items()],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString()


def in_int8(graph):
    return quantise(graph, [{"image": IMAGES[0]}])


def errors(graph):
    """What int8 adds to the outputs, on images that did not set its ranges."""
    before, after = (
        onnxruntime.InferenceSession(version).run(None, {"image": IMAGES[1]})[0]
        for version in (graph, in_int8(graph).SerializeToString())
    )
    return after - before


def scaling(*factors):
    return np.diag(factors)[:, :, None, None]


@pytest.mark.parametrize("groups", [1, 4])
def test_weights_that_round_to_zero_do_not_shift_a_channel(groups):
    kernel = np.full((4, 4 // groups, 3, 3), 0.007)  # under half of 1 / 64
    kernel[:, 0, 1, 1] = 1
    shifts = errors(convolutions(kernel, groups=groups)).mean(axis=(0, 2, 3))
    assert np.abs(shifts).max() < 0.002


def test_a_graph_needs_no_bias():
    assert np.abs(errors(convolutions(scaling(1, 1, 1, 1), bias=False))).max() < 0.01


def test_one_wide_channel_does_not_drown_the_others():
    repeat = np.tile(scaling(1, 1, 1, 1), (100, 1, 1, 1))
    graph = convolutions(scaling(100, 1, 1, 1), scaling(0.01, 1, 1, 1), repeat)
    assert np.abs(errors(graph)).max() < 0.01


def test_layers_that_hold_most_of_the_weights_become_int8_however_uneven():
    model = in_int8(convolutions(scaling(100, 1, 1, 1), scaling(0.01, 1, 1, 1)))
    kernels = [tensor for tensor in model.graph.initializer if len(tensor.dims) == 4]
    assert [kernel.data_type for kernel in kernels] == [TensorProto.INT8] * 2
