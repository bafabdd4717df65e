"""The detector's network: YuNet's outputs on a body that suits CPU runtimes.

YuNet spends most of its time moving large early feature maps through memory. This one shrinks
the picture by four at once, and does its work at strides 8 to 32.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def conv(
    source: int, target: int, kernel: int, stride: int = 1, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    padding = (kernel - stride + 1) // 2
    layers = [
        nn.Conv2d(source, target, kernel, stride, padding, groups=groups, bias=False),
        nn.BatchNorm2d(target),
    ]
    return nn.Sequential(*layers, *[nn.ReLU(inplace=True)] * relu)


class Block(nn.Module):
    """A depthwise convolution for reach, then two pointwise ones, around a shortcut."""

    def __init__(self, width: int, hidden: int, kernel: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv(width, width, kernel, groups=width, relu=False),
            conv(width, hidden, 1),
            conv(hidden, width, 1, relu=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class FaceNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stages = [
            [conv(3, 16, 4, 4), conv(16, 32, 3, 2), *(Block(32, 64, 3) for _ in range(2))],
            [conv(32, 64, 3, 2), *(Block(64, 128, 3) for _ in range(4))],
            [conv(64, 96, 3, 2), *(Block(96, 192, 5) for _ in range(3))],
        ]
        self.stages = nn.ModuleList(nn.Sequential(*stage) for stage in stages)
        self.down = nn.ModuleList([conv(64, 32, 1, relu=False), conv(96, 64, 1, relu=False)])
        self.mix = nn.ModuleList(Block(width, 2 * width, 3) for width in (32, 64, 96))
        self.heads = nn.ModuleList(nn.Conv2d(width, 15, 1) for width in (32, 64, 96))
        for head in self.heads:
            nn.init.normal_(head.weight, std=0.01)
            head.bias.data = torch.tensor([-5.0, 0.5, 0.5, 1.2, 1.4, *[0.5] * 10])

    def maps(self, x: Tensor) -> list[Tensor]:
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        for level in (2, 1, 0):
            if level < 2:
                above = F.interpolate(self.down[level](maps[level + 1]), scale_factor=2.0)
                maps[level] = maps[level] + above
            maps[level] = self.mix[level](maps[level])
        return maps

    def forward(self, x: Tensor) -> list[Tensor]:
        """BGR from 0 to 255 in; per stride, [batch, cells, logit + 4 box + 10 landmarks] out."""
        pairs = zip(self.heads, self.maps(x), strict=True)
        return [head(level).flatten(2).transpose(1, 2) for head, level in pairs]
