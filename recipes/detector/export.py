"""Write the trained detector as an int8 ONNX file that takes a picture's own bytes."""

import copy

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional as F

from recipes.detector.network import BOX, POINTS, SCORES, FaceNetwork
from softbio.core.threads import chunks
from softbio.deploy.int8 import quantise
from softbio.faces.candidates import OUTPUTS, TURNED
from softbio.training.networks.model_file import to_onnx


class Deployed(nn.Module):
    """[1, height, width, 3] RGB in, and YuNet's outputs out, then the scores of turned faces.

    YuNet's score is the root of two outputs' product. Here both are the one score.
    """

    def __init__(self, network: FaceNetwork) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).cpu()
        # Fast int8 kernels need channels in fours, so four pixels count as one of 12 channels.
        first = self.network.front[0]
        stem = nn.Conv2d(12, first[0].out_channels, (4, 1), (4, 1), bias=False)
        stem.weight.data = first[0].weight.permute(0, 3, 1, 2).reshape(stem.weight.shape)
        first[0] = stem

    def forward(self, image: Tensor) -> list[Tensor]:
        maps = self.network.maps(image.reshape(1, image.shape[1], -1, 12).permute(0, 3, 1, 2))
        cells = [x.permute(0, 2, 3, 1).flatten(0, 2) for x in maps[-3:]]
        # As products of matrices the heads stay in float, which keeps the landmarks exact.
        logits, boxes, points = (
            [
                F.linear(x, head.weight[part, :, 0, 0], head.bias[part])[None]
                for x, head in zip(cells, self.network.heads, strict=True)
            ]
            for part in (SCORES, BOX, POINTS)
        )
        scores = [level[..., :1].sigmoid() for level in logits]
        turned = torch.cat([level[..., 1:] for level in logits], dim=1).sigmoid()
        return [*scores, *(score.clone() for score in scores), *boxes, *points, turned]


def export(network: FaceNetwork, pictures: np.ndarray) -> bytes:
    """`pictures` are training crops, which set the range of each layer."""
    free = {1: "height", 2: "width"}
    graph = to_onnx(Deployed(network), torch.zeros(1, 64, 96, 3), "input", [*OUTPUTS, TURNED], free)
    # A range is the mean of each feed's extremes, and single crops would clip the surest faces.
    feeds = ({"input": np.vstack(batch)[None].astype(np.float32)} for batch in chunks(pictures, 24))
    model = quantise(graph.SerializeToString(), feeds)
    _take_bytes(model.graph)
    return model.SerializeToString()


def _take_bytes(graph: onnx.GraphProto) -> None:
    """Pixels are already eight bits, with a scale of one, so drop the step that makes them so."""
    first = next(node for node in graph.node if node.op_type == "QuantizeLinear")
    scale = next(tensor for tensor in graph.initializer if tensor.name == first.input[1])
    scale.CopyFrom(numpy_helper.from_array(np.array(1, np.float32), scale.name))
    first.CopyFrom(helper.make_node("Identity", first.input[:1], first.output))
    graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    del graph.value_info[:]
