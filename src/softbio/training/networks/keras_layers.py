"""Count a backbone's layers as Keras does, so that "the top 115 layers" means the same here."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from torch import nn

# Keras builds its hard sigmoid from an add, a ReLU and a multiply, and hard swish with one more.
_COUNTS = {
    nn.Conv2d: 1,
    nn.BatchNorm2d: 1,
    nn.ReLU: 1,
    nn.MaxPool2d: 1,
    nn.Hardsigmoid: 3,
    nn.Hardswish: 4,
}


def keras_layers(layers: Sequence[nn.Module]) -> list[nn.Module | None]:
    """One item for each Keras layer: its module, or None for one that has no module here."""
    mobile = any(isinstance(m, nn.Hardswish) for layer in layers for m in layer.modules())
    inputs: list[nn.Module | None] = [None] * (1 + mobile)  # the input, and MobileNetV3's rescaling
    # In VGG, a convolution and the ReLU straight after it are one layer.
    apart = [
        layer
        for before, layer in pairwise([nn.Identity(), *layers])
        if not (isinstance(before, nn.Conv2d) and isinstance(layer, nn.ReLU))
    ]
    return inputs + [item for layer in apart for item in _expand(layer)]


def top_modules(layers: Sequence[nn.Module], count: int | None) -> list[nn.Module]:
    """The modules of the last `count` Keras layers. The default is the paper's share."""
    counted = keras_layers(layers)
    count = count or round(len(counted) * 115 / 235)  # 9 of VGG16's 19, too
    return [module for module in counted[-count:] if module is not None]


def _expand(module: nn.Module) -> Iterator[nn.Module | None]:
    kind = type(module).__name__
    if isinstance(module, nn.Conv2d) and module.groups > 1 and module.stride[0] > 1:
        yield None  # zero padding
    if kind in ("SqueezeExcite", "SelectAdaptivePool2d"):
        yield None  # global pooling
    yield from [module] * next((n for base, n in _COUNTS.items() if isinstance(module, base)), 0)
    for child in module.children():
        yield from _expand(child)
    if kind in ("SqueezeExcite", "BasicBlock", "Bottleneck") or getattr(module, "has_skip", False):
        yield None  # the multiply, or the add
