"""Write the trained detector as an ONNX file with YuNet's input and outputs, and one more."""

import copy

import torch
from torch import Tensor, nn

from recipes.detector.network import FaceNetwork
from softbio.faces.candidates import OUTPUTS, TURNED
from softbio.training.networks.model_file import to_onnx


class Deployed(nn.Module):
    def __init__(self, network: FaceNetwork) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)

    def forward(self, image: Tensor) -> list[Tensor]:
        _, cells, turns = self.network(self.network.front(image))
        levels = [level.flatten(2).split([1, 1, 4, 10], dim=1) for level in cells]
        classes, objects, boxes, points = zip(*levels, strict=True)
        turned = torch.cat([level.flatten(2) for level in turns], dim=2).sigmoid()
        scores = [logits.sigmoid() for logits in classes + objects]
        return [output.transpose(1, 2) for output in (*scores, *boxes, *points, turned)]


def export(network: FaceNetwork) -> bytes:
    example, free = torch.zeros(1, 3, 64, 96), {2: "height", 3: "width"}
    model = to_onnx(Deployed(network), example, "input", [*OUTPUTS, TURNED], free)
    return model.SerializeToString()
