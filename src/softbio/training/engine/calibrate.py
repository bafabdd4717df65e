"""Make a network's probabilities mean what they say, on labels that it was not trained on."""

import torch

from softbio.core.tasks import GENDER
from softbio.training.engine.temperature import best_scale
from softbio.training.methods.base import Method


@torch.no_grad()
def calibrate(method: Method) -> dict[str, list[int]] | None:
    """Scale each head in place. Returns how often each gender was answered rightly."""
    job, network = method.job, method.network
    if not len(job.calibration):
        return None
    logits = network.heads.split(job.apply(method.logits, job.calibration).cpu())
    targets = network.heads.split(job.targets[job.calibration].cpu())
    rates = None
    for task, linear, own, truth in zip(
        network.heads.tasks, network.linears, logits, targets, strict=True
    ):
        scale = best_scale(own, truth)
        for parameter in linear.parameters():
            parameter.mul_(scale)
        if task == GENDER:
            right = truth * (own.argmax(dim=1) == truth.argmax(dim=1))[:, None]
            counts = torch.stack([right.sum(dim=0), truth.sum(dim=0)], dim=1).long().tolist()
            rates = dict(zip(task.classes, counts, strict=True))
    return rates
