"""Temperature scaling, and a bias for each class."""

import math

from scipy.optimize import minimize_scalar
from torch import Tensor

_PRIOR_STD = 0.5  # of the scale's logarithm: a handful of labels cannot move it far
_BIAS_ROUNDS = 200  # each closes only part of the gap when most answers are sure


def best_scale(logits: Tensor, targets: Tensor, expected: float = 1) -> float:
    """The factor on `logits`, one over a temperature, that makes `targets` likeliest."""

    def cost(log: float) -> float:
        likelihood = (targets * (logits * expected * math.exp(log)).log_softmax(dim=1)).sum()
        return 0.5 * (log / _PRIOR_STD) ** 2 - likelihood.item()

    return expected * math.exp(minimize_scalar(cost, bounds=(-4, 2), method="bounded").x)


def matching_bias(logits: Tensor, shares: Tensor) -> Tensor:
    """What to add to `logits` so that the classes' mean probabilities are `shares`."""
    bias = logits.new_zeros(len(shares))
    for _ in range(_BIAS_ROUNDS):
        means = (logits + bias).softmax(dim=1).mean(dim=0)
        bias += (shares.clamp(min=1e-6) / means.clamp(min=1e-6)).log()
    return bias


def share_shift(logits: Tensor, shares: Tensor) -> Tensor:
    """`matching_bias`, but no more than it takes to undo evening out the classes twice.

    The teacher evened them once, and the student again. The shares are only estimates, and a sure
    model would have to turn right answers into wrong ones to match their error.
    """
    bias, logs = matching_bias(logits, shares), shares.clamp(min=1e-6).log()
    limit = 2 * (logs - logs.mean()).abs().max().item()
    return (bias - bias.mean()).clamp(-limit, limit)
