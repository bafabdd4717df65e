"""Make a network's probabilities mean what they say, and measure its errors for `count`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from softbio.core.tasks import AGE, GENDER
from softbio.counting.ages import age_confusion
from softbio.training.engine.job import Job
from softbio.training.engine.temperature import best_scale, share_shift
from softbio.training.methods.base import Method
from softbio.training.networks.heads import gender_rates

POOL_SAMPLE = 4000  # images on which the mean probabilities are matched to the pool's shares


@dataclass(frozen=True)
class ErrorRates:
    """As in `ModelInfo`."""

    gender_rates: dict[str, list[int]] | None
    age_confusion: list[list[float]] | None


@torch.no_grad()
def calibrate(method: Method, job: Job) -> ErrorRates:
    """Scale and shift each head in place.

    The scale is fitted to the calibration labels. The shift is for a method that drew its classes
    equally often, and so would over-call a rare one: it restores their shares of the pool.
    """
    heads, data, evidence = method.heads, job.data, method.evidence()
    shares = evidence.get("shares", {}) if evidence else {}
    rates = evidence.get("gender_rates") if evidence else None
    confusion = None

    def logits_by_task(indices: Tensor) -> tuple[Tensor, ...]:
        if not len(indices):
            return heads.split(torch.zeros(0, sum(heads.sizes)))
        return heads.split(job.in_batches(method.logits, indices).cpu())

    weights = method.pool_weights()
    pool = data.pool if weights is None else data.pool[weights > 0]
    pool = pool[:: len(pool) // POOL_SAMPLE + 1] if shares else pool[:0]
    for task, linear, pool_logits, logits, targets in zip(
        heads.tasks,
        method.network.linears,
        logits_by_task(pool),
        logits_by_task(data.calibration),
        heads.split(data.targets[data.calibration].cpu()),
        strict=True,
    ):
        scale = best_scale(logits, targets) if targets.any() else 1.0
        for parameter in linear.parameters():
            parameter.mul_(scale)
        logits = scale * logits
        if task.name in shares and linear.bias is not None:  # the paper's network has none
            bias = share_shift(scale * pool_logits, torch.tensor(shares[task.name]))
            linear.get_parameter("bias").add_(bias.to(job.device))
            logits += bias
        if task == GENDER and targets.any():
            rates = gender_rates(logits, targets)
        if task == AGE and targets.any():
            confusion = age_confusion(logits.softmax(dim=1).numpy(), targets.numpy())
    return ErrorRates(rates, confusion)
