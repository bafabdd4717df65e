"""How common each class is in a pool, from a teacher's answers and its record on the labels.

The answers are calibrated with a temperature and a bias for each class, and then moved from the
labels' class shares to the pool's by expectation-maximisation (Alexandari et al., 2020).
"""

import torch
from torch import Tensor

from softbio.training.engine.temperature import best_scale, matching_bias

_EM_ROUNDS = 100  # it usually settles in ten


def pool_shares(answers: Tensor, leave_one_out: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Each class's share of the pool, and `leave_one_out` calibrated to those shares.

    Args:
        answers: The teacher's probabilities for the pool's unlabelled images.
        leave_one_out: Its probabilities for each labelled image, had it not seen that label.
        labels: Those labels, one-hot. Their own class shares need not be the pool's.
    """
    label_shares = _smoothed_shares(labels)
    logits = _logits(leave_one_out)
    scale = best_scale(logits + matching_bias(logits, label_shares), labels)
    bias = matching_bias(scale * logits, label_shares)
    likelihoods = scale * _logits(answers) + bias - label_shares.log()
    shares = label_shares
    for _ in range(_EM_ROUNDS):
        shares = _smoothed_shares(torch.cat([(likelihoods + shares.log()).softmax(dim=1), labels]))
    return shares, (scale * logits + bias + (shares / label_shares).log()).softmax(dim=1)


def _smoothed_shares(probabilities: Tensor) -> Tensor:
    """Half an imagined image of each class keeps every share above zero."""
    counts = probabilities.sum(dim=0) + 0.5
    return counts / counts.sum()


def _logits(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=1e-6).log()
