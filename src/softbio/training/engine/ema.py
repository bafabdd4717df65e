"""An exponential moving average (EMA) of a network's weights."""

import torch
from torch import nn


@torch.no_grad()
def update_ema(ema: nn.Module, network: nn.Module, decay: float, step: int) -> None:
    # TensorFlow's warm-up: without it, a short run would ship little but its first weights.
    decay = min(decay, (1 + step) / (10 + step))
    averages, latest = (
        [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]
        for module in (ema, network)
    )
    torch._foreach_lerp_(averages, latest, 1 - decay)
