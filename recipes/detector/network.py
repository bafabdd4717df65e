"""The detector's network, and YuNet-n, which teaches it and gives it its start.

Both have a front that ends at stride 8, a trunk and heads. The front stays as published. It takes
two thirds of the time, but a narrower one loses more faces than searching a smaller picture does.
"""

import copy
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH = 64
# The outputs for one cell. The scores are for a face that is upright, and for one that needs one,
# two or three quarter turns anticlockwise to be so.
SCORES, BOX, POINTS = slice(0, 4), slice(4, 8), slice(8, 18)


def linear_unit(source: int, target: int, kernel: int = 3) -> nn.Sequential:
    """YuNet's building block: pointwise, then depthwise. It starts near a rotation."""
    pointwise = nn.Conv2d(source, target, 1)
    depthwise = nn.Conv2d(target, target, kernel, padding=kernel // 2, groups=target)
    nn.init.orthogonal_(pointwise.weight)
    nn.init.normal_(depthwise.weight, std=0.75 / kernel)
    depthwise.weight.data[:, 0, kernel // 2, kernel // 2] += 1
    for layer in (pointwise, depthwise):
        nn.init.zeros_(layer.bias)
    return nn.Sequential(pointwise, depthwise)


def unit(source: int = WIDTH, target: int = WIDTH, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(*linear_unit(source, target, kernel), nn.ReLU(inplace=True))


class Residual(nn.Module):
    """Room for what YuNet never learned, such as animals. It starts as the identity."""

    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.body = nn.Sequential(unit(kernel=kernel), nn.Conv2d(WIDTH, WIDTH, 1, bias=False))
        nn.init.zeros_(self.body[1].weight)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Trunk(nn.Module):
    """Three stages, a top-down neck, and one more unit at each stride."""

    def __init__(self) -> None:
        super().__init__()
        self.units = nn.ModuleList(unit() for _ in range(12))  # in the order of YuNet's file

    def forward(
        self, x: Tensor, extras: nn.ModuleList | None = None
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The stages' maps and the final ones, each at strides 8, 16 and 32."""
        stages = []
        for level in range(3):
            x = F.max_pool2d(x, 2) if level else x
            x = self.units[2 * level + 1](self.units[2 * level](x))
            x = extras[level](x) if extras else x
            stages.append(x)
        coarse = self.units[6](stages[2])
        middle = self.units[7](stages[1] + F.interpolate(coarse, scale_factor=2.0))
        fine = self.units[8](stages[0] + F.interpolate(middle, scale_factor=2.0))
        return stages, [self.units[9 + level](x) for level, x in enumerate((fine, middle, coarse))]


class YuNet(nn.Module):
    """Read from its ONNX file. It takes BGR from 0 to 255."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.front = nn.Sequential(
            nn.Conv2d(3, 16, 3, 2, 1),
            nn.ReLU(inplace=True),
            unit(16, 16),
            nn.MaxPool2d(2),
            *(unit(16, 16), unit(16), unit(), unit()),
            nn.MaxPool2d(2),
        )
        self.trunk = Trunk()
        self.classes, self.boxes, self.objects, self.points = (
            nn.ModuleList(linear_unit(WIDTH, width) for _ in range(3)) for width in (1, 4, 1, 10)
        )
        graph = onnx.load(path).graph
        stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        nodes = (node for node in graph.node if node.op_type == "Conv")
        layers = (layer for layer in self.modules() if isinstance(layer, nn.Conv2d))
        for layer, node in zip(layers, nodes, strict=True):
            weight, bias = (torch.tensor(stored[name]) for name in node.input[1:])
            layer.load_state_dict({"weight": weight, "bias": bias})
        self.requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        """The front's map and the trunk's final three; then each stride's score, box and points."""
        front = self.front(images)
        (_, maps), cells = self.trunk(front), []
        for level, x in enumerate(maps):
            score = (self.classes[level](x).sigmoid() * self.objects[level](x).sigmoid()).sqrt()
            cells.append(torch.cat([score, self.boxes[level](x), self.points[level](x)], dim=1))
        return [front, *maps, *cells]

    def even_out(self, images: Tensor) -> None:
        """Give each layer's outputs on `images` a size near 1, so that one learning rate suits all.

        The answers stay as they are, since the next layer undoes each change.
        """
        heads = [*self.classes, *self.boxes, *self.objects, *self.points]
        units = [*self.trunk.units]
        sizes: dict[nn.Module, Tensor] = {}

        def measure(layer: nn.Module, _: Tensor, output: Tensor) -> None:
            sizes[layer] = output.std(dim=(0, 2, 3)).clamp(min=1e-3 * output.std())

        hooks = [each[0].register_forward_hook(measure) for each in units + heads]
        self(images)
        for hook in hooks:
            hook.remove()
        for pointwise, depthwise, *_ in units + heads:
            pointwise.weight.div_(sizes[pointwise].view(-1, 1, 1, 1))
            pointwise.bias.div_(sizes[pointwise])
            depthwise.weight.mul_(sizes[pointwise].view(-1, 1, 1, 1))


class FaceNetwork(nn.Module):
    """It starts with YuNet's very answers."""

    def __init__(self, teacher: YuNet) -> None:
        super().__init__()
        self.front = copy.deepcopy(teacher.front)
        self.trunk = copy.deepcopy(teacher.trunk).requires_grad_()
        self.extras = nn.ModuleList(
            [nn.Identity(), Residual(3), nn.Sequential(Residual(5), Residual(5))]
        )
        # YuNet's four heads as one, which runs faster.
        self.heads = nn.ModuleList(linear_unit(WIDTH, 16) for _ in range(3))
        for level, head in enumerate(self.heads):
            starts = (teacher.classes, teacher.objects, teacher.boxes, teacher.points)
            states = [start[level].state_dict() for start in starts]
            head.load_state_dict({key: torch.cat([s[key] for s in states]) for key in states[0]})
        # These read the stages, so the final maps need hold nothing of turned faces.
        self.turn_heads = nn.ModuleList(
            nn.Sequential(unit(WIDTH, width), nn.Conv2d(width, 3, 1)) for width in (32, 64, 64)
        )
        for head in self.turn_heads:
            nn.init.constant_(head[1].bias, -5)

    def forward(self, front: Tensor) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """From the front's map to each stride's final map, its head's output and its turn head's."""
        stages, maps = self.trunk(front, self.extras)
        cells = [head(x) for head, x in zip(self.heads, maps, strict=True)]
        return maps, cells, [head(x) for head, x in zip(self.turn_heads, stages, strict=True)]
