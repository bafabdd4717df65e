"""A linear layer that multiplies in int8, which is far quicker on a processor with VNNI.

A transformer's tokens have a few very large channels, and rounding to their scale would wipe out the
rest. So tokens and weights are first rotated alike, which leaves their product as it was and spreads
each large channel over its neighbours (as in QuaRot; Ashkboos et al., 2024).
"""

import functools

import torch
from torch import Tensor, nn

_PAIR = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5
_ROTATION = functools.reduce(torch.kron, [_PAIR] * 5)  # Hadamard's matrix, for 32 channels


def int8_is_quick(device: torch.device) -> bool:
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_vnni"))


def quantise(encoder: nn.Module) -> None:
    """Turn the linear layers of a SigLIP `encoder` into int8 ones."""
    for parent in list(encoder.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear):
                setattr(parent, name, Int8Linear(child))
            elif name == "activation_fn":
                # torch's exact GELU is several times as quick as the tanh form, and within 0.001.
                setattr(parent, name, nn.GELU())


class Int8Linear(nn.Module):
    """Stands in for `linear`, whose inputs must be a multiple of 32. It cannot be trained."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, scales = _quantised(linear.weight.detach())
        self.weight, self.scales, self.bias = weight.T, scales.T, linear.bias.detach()

    def forward(self, tokens: Tensor) -> Tensor:
        rows, scales = _quantised(tokens.flatten(0, -2))
        products = torch._int_mm(rows, self.weight).float().mul_(scales)
        torch.addcmul(self.bias, products, self.scales, out=products)
        return products.unflatten(0, tokens.shape[:-1])


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row rotated and rounded, and its scale."""
    rotated = (rows.reshape(-1, len(_ROTATION)) @ _ROTATION).view(rows.shape)
    largest = torch.maximum(rotated.amax(dim=1, keepdim=True), -rotated.amin(dim=1, keepdim=True))
    scales = largest.clamp(min=1e-12) / 127
    return rotated.mul_(1 / scales).round_().to(torch.int8), scales
