"""The detector's network: YuNet-n with a few more layers and new heads.

Its front, at strides 2 and 4, stays as published. The rest is trained.
"""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH = 64
# A head's outputs for one cell. The scores are for a face that is upright, and for one that
# needs one, two or three quarter turns anticlockwise to be so.
SCORES, BOX, POINTS = slice(0, 4), slice(4, 8), slice(8, 18)


def conv(
    source: int, target: int, kernel: int, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    layers = [
        nn.Conv2d(source, target, kernel, padding=kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(target),
    ]
    return nn.Sequential(*layers, *[nn.ReLU(inplace=True)] * relu)


def unit(source: int = WIDTH, target: int = WIDTH, norm: bool = False) -> nn.Sequential:
    """YuNet's building block: pointwise, then depthwise. Its file has batch norm folded in."""
    return nn.Sequential(
        nn.Conv2d(source, target, 1),
        nn.Conv2d(target, target, 3, padding=1, groups=target, bias=not norm),
        nn.BatchNorm2d(target) if norm else nn.Identity(),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    """Room for what YuNet never learned, such as animals. It starts as the identity."""

    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv(WIDTH, WIDTH, kernel, groups=WIDTH, relu=False),
            conv(WIDTH, 2 * WIDTH, 1),
            conv(2 * WIDTH, WIDTH, 1, relu=False),
        )
        nn.init.zeros_(self.body[-1][-1].weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Trunk(nn.Module):
    """YuNet-n from stride 8 on: three stages, a top-down neck, and one more unit at each stride."""

    def __init__(self, norm: bool) -> None:
        super().__init__()
        self.units = nn.ModuleList(unit(norm=norm) for _ in range(12))  # in its file's order

    def forward(self, x: Tensor, extras: nn.ModuleList | None = None) -> list[Tensor]:
        """The maps at strides 8, 16 and 32."""
        stages = []
        for level in range(3):
            x = F.max_pool2d(x, 2) if level else x
            x = self.units[2 * level + 1](self.units[2 * level](x))
            x = extras[level](x) if extras else x
            stages.append(x)
        coarse = self.units[6](stages[2])
        middle = self.units[7](stages[1] + F.interpolate(coarse, scale_factor=2.0))
        fine = self.units[8](stages[0] + F.interpolate(middle, scale_factor=2.0))
        return [self.units[9 + level](x) for level, x in enumerate((fine, middle, coarse))]


class YuNet(nn.Module):
    """The teacher: YuNet-n without its heads, read from its ONNX file."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        widths = ((16, 16), (16, WIDTH), (WIDTH, WIDTH), (WIDTH, WIDTH))
        self.front = nn.Sequential(
            nn.Conv2d(3, 16, 3, 2, 1),
            nn.ReLU(inplace=True),
            unit(16, 16),
            nn.MaxPool2d(2),
            *(unit(*pair) for pair in widths),
            nn.MaxPool2d(2),
        )
        self.trunk = Trunk(norm=False)
        graph = onnx.load(path).graph
        stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        nodes = (node for node in graph.node if node.op_type == "Conv")
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Conv2d))
        for layer, node in zip(layers, nodes, strict=False):  # the file's heads are left over
            weight, bias = (torch.tensor(stored[name]) for name in node.input[1:])
            layer.load_state_dict({"weight": weight, "bias": bias})
        self.requires_grad_(False)
        self.front[0].weight.copy_(self.front[0].weight.flip(1))  # it learned on BGR

    def forward(self, images: Tensor) -> list[Tensor]:
        """RGB from 0 to 255 in."""
        return self.trunk(self.front(images))


class FaceNetwork(nn.Module):
    def __init__(self, front: nn.Sequential) -> None:
        super().__init__()
        self.front = front
        self.trunk = Trunk(norm=True)
        self.extras = nn.ModuleList(
            [nn.Identity(), Residual(3), nn.Sequential(Residual(5), Residual(5))]
        )
        self.heads = nn.ModuleList(nn.Conv2d(WIDTH, POINTS.stop, 1) for _ in range(3))
        for head in self.heads:
            nn.init.normal_(head.weight, std=0.001)
            head.bias.data = torch.tensor([*[-6.0] * 4, 0.5, 0.5, 0.9, 1.1, *[0.5] * 10])

    def levels(self, maps: list[Tensor]) -> list[Tensor]:
        """For each stride, [batch, cells, 18]."""
        pairs = zip(self.heads, maps, strict=True)
        return [head(x).permute(0, 2, 3, 1).flatten(1, 2) for head, x in pairs]

    @torch.no_grad()
    def start_from(self, teacher: YuNet, images: Tensor) -> None:
        """Take the teacher's trunk, with batch norm put back as `images` show it to have been."""
        moments = {}

        def measure(layer: nn.Module, _: Tensor, output: Tensor) -> None:
            moments[layer] = torch.std_mean(output, dim=(0, 2, 3))

        hooks = [source[1].register_forward_hook(measure) for source in teacher.trunk.units]
        teacher(images)
        for hook in hooks:
            hook.remove()
        for source, target in zip(teacher.trunk.units, self.trunk.units, strict=True):
            # Batch norm undoes any scale, so each filter can have the length that suits one rate.
            length = source[0].weight.flatten(1).norm(dim=1).clamp(min=1e-12)
            target[0].weight.copy_(source[0].weight / length.view(-1, 1, 1, 1))
            target[0].bias.copy_(source[0].bias / length)
            target[1].weight.copy_(F.normalize(source[1].weight, dim=(1, 2, 3)))
            deviation, mean = moments[source[1]]
            target[2].weight.copy_(deviation)
            target[2].bias.copy_(mean)
