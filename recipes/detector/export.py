"""Write the trained detector as an ONNX file with YuNet's input and outputs, and one more."""

import copy
import functools

import torch
from torch import Tensor, nn

from recipes.detector.network import BOX, POINTS, FaceNetwork
from softbio.faces.candidates import OUTPUTS, TURNED
from softbio.training.networks.model_file import to_onnx


class Deployed(nn.Module):
    """YuNet's score is the root of two outputs' product. Here both are the one score."""

    def __init__(self, network: FaceNetwork) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).cpu()
        stem = self.network.front[0]
        stem.weight.data = stem.weight.flip(1)  # to take BGR

    def forward(self, image: Tensor) -> list[Tensor]:
        network = self.network
        levels = network.levels(network.trunk(network.front(image), network.extras))
        scores = [level[..., :1].sigmoid() for level in levels]
        turned = torch.cat([level[..., 1:4] for level in levels], dim=1).split(1, dim=2)
        return [
            *scores,
            *(score.clone() for score in scores),
            *(level[..., BOX] for level in levels),
            *(level[..., POINTS] for level in levels),
            functools.reduce(torch.maximum, turned).sigmoid(),
        ]


def export(network: FaceNetwork) -> bytes:
    example, free = torch.zeros(1, 3, 64, 96), {2: "height", 3: "width"}
    model = to_onnx(Deployed(network), example, "input", [*OUTPUTS, TURNED], free)
    return model.SerializeToString()
