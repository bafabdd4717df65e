"""Train depthwise convolutions quickly on a CPU where the feature map is smaller than the kernel.

That is so in a mobile network's last layers, on small images. With AVX2, torch takes up to 80 times as
long over the weights' gradient there as over the convolution itself; with AVX-512 it needs no help.
With so few places, each channel's convolution is one small matrix product.
"""

import contextlib
import functools
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

type Pair = tuple[int, int]


class _Depthwise(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        count, channels, height, width = maps.shape
        learning = maps.is_cpu and self.weight.requires_grad and torch.is_grad_enabled()
        if not learning or max(height, width) >= min(self.kernel_size):
            return super().forward(maps)
        taps = _taps((height, width), self.kernel_size, self.stride, self.padding, self.dilation)
        matrices = self.weight.flatten(1) @ taps.flatten(1).to(self.weight)
        rows = maps.flatten(2).transpose(0, 1).contiguous()
        products = rows @ matrices.view(channels, height * width, -1)
        result = products.transpose(0, 1).reshape(count, channels, *taps.shape[2:])
        return result.contiguous(memory_format=torch.channels_last)


@functools.cache
def _taps(shape: Pair, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair) -> Tensor:
    """[kernel's place, input's place, output's row, output's column]: 1 where the three meet."""
    kernels, impulses = (torch.eye(h * w).view(-1, 1, h, w) for h, w in (kernel, shape))
    return F.conv2d(impulses, kernels, None, stride, padding, dilation).transpose(0, 1).contiguous()


@contextlib.contextmanager
def quick_on_small_maps(network: nn.Module) -> Iterator[None]:
    """The network's results stay the same, to within rounding."""
    slow = torch.backends.cpu.get_cpu_capability() == "AVX2"
    layers = [layer for layer in network.modules() if slow and _is_plain_depthwise(layer)]
    for layer in layers:
        layer.__class__ = _Depthwise
    try:
        yield
    finally:
        for layer in layers:
            layer.__class__ = nn.Conv2d


def _is_plain_depthwise(layer: nn.Module) -> bool:
    return (
        type(layer) is nn.Conv2d
        and layer.groups == layer.in_channels == layer.out_channels
        and layer.bias is None
        and layer.padding_mode == "zeros"
    )
