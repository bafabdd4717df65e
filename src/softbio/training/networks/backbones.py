"""Networks that turn an image into a vector: any of timm's, the paper's, or SigLIP's."""

import difflib
from collections.abc import Iterator
from typing import Any

import timm
import torch
from torch import nn

from softbio.core.errors import SoftbioError
from softbio.training.networks.downloads import create_timm_model
from softbio.training.networks.paper_cnn import PaperCNN
from softbio.training.networks.siglip import SiglipImages

PAPER = "paper-cnn"
Colours = tuple[float, ...]


def create_backbone(
    name: str, shape: tuple[int, int], pretrained: bool, drop_path: float = 0
) -> tuple[nn.Module, Colours, Colours]:
    """A backbone, and the mean and standard deviation of the colours that it expects.

    `NAME:N` keeps only the first N layers of a timm network, for a smaller and faster model.
    """
    if name in (PAPER, "siglip"):
        return PaperCNN() if name == PAPER else SiglipImages(pretrained), (0.5,) * 3, (0.5,) * 3
    name, _, depth = name.partition(":")
    if not timm.is_model(name) or (depth and not depth.isdigit()):
        close = difflib.get_close_matches(name, [PAPER, *timm.list_models()]) or ["resnet18"]
        raise SoftbioError(f"no backbone '{name}'; try one of timm's, such as {', '.join(close)}")
    options: dict[str, Any] = {"num_classes": 0, "drop_path_rate": drop_path or None}
    if timm.get_pretrained_cfg_value(name.partition(".")[0], "fixed_input_size"):
        options["img_size"] = shape
    if name.startswith("vgg"):  # its dense layers only fit 224 px, and count as its top
        del options["drop_path_rate"]
    model = create_timm_model(name, pretrained, **options)
    mean, std = model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    if name.startswith("vgg"):
        model = nn.Sequential(model.features, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return _cut(model, int(depth), shape) if depth else model, mean, std


def layers_in_order(module: nn.Module, shape: tuple[int, int]) -> list[nn.Module]:
    """The layers and blocks of a network that simply runs them one after another."""

    def flatten(parent: nn.Module) -> Iterator[nn.Module]:
        for child in parent.children():
            yield from flatten(child) if type(child) is nn.Sequential else [child]

    layers = list(flatten(module))
    example = torch.rand(1, 3, *shape, device=next(module.parameters()).device)
    module.eval()
    try:
        with torch.no_grad():
            plain = torch.allclose(nn.Sequential(*layers)(example), module(example), atol=1e-4)
    except RuntimeError, ValueError, AssertionError, NotImplementedError:
        plain = False
    if not plain:
        raise SoftbioError("this needs a plain stack of layers, such as a VGG, ResNet or MobileNet")
    return layers


def _cut(model: nn.Module, depth: int, shape: tuple[int, int]) -> nn.Module:
    """The first layers, then a widening one, since a block's own output is too narrow to pool."""
    kept = nn.Sequential(*layers_in_order(model, shape)[:depth])
    with torch.no_grad():
        maps = kept(torch.zeros(1, 3, *shape))
    if maps.ndim != 4:
        raise SoftbioError(f"{depth} layers reach past this backbone's pooling; keep fewer")
    width = maps.shape[1]
    neck = [nn.Conv2d(width, 4 * width, 1, bias=False), nn.BatchNorm2d(4 * width), nn.ReLU()]
    return nn.Sequential(kept, *neck, nn.AdaptiveAvgPool2d(1), nn.Flatten())
