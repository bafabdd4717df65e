"""Temperature scaling."""

import math

from scipy.optimize import minimize_scalar
from torch import Tensor

_PRIOR_STD = 0.5  # of the scale's logarithm: a handful of labels cannot move it far


def best_scale(logits: Tensor, targets: Tensor, expected: float = 1) -> float:
    """The factor on `logits`, one over a temperature, that makes `targets` likeliest."""

    def cost(log: float) -> float:
        likelihood = (targets * (logits * expected * math.exp(log)).log_softmax(dim=1)).sum()
        return 0.5 * (log / _PRIOR_STD) ** 2 - likelihood.item()

    return expected * math.exp(minimize_scalar(cost, bounds=(-4, 2), method="bounded").x)
