"""Make a network's probabilities mean what they say, on images that it was not trained on."""

import torch

from softbio.core.tasks import GENDER
from softbio.training.engine.job import Job
from softbio.training.engine.temperature import best_scale
from softbio.training.methods.base import Method


@torch.no_grad()
def calibrate(method: Method, job: Job) -> dict[str, list[int]] | None:
    """Scale each head in place. Returns, for each gender, the right answers and the total."""
    network, indices = method.network, job.data.calibration
    if not len(indices):
        return None
    all_logits = network.heads.split(job.in_batches(method.logits, indices).cpu())
    all_targets = network.heads.split(job.data.targets[indices].cpu())
    rates = None
    for task, linear, logits, targets in zip(
        network.heads.tasks, network.linears, all_logits, all_targets, strict=True
    ):
        scale = best_scale(logits, targets)
        for parameter in linear.parameters():
            parameter.mul_(scale)
        if task == GENDER:
            right = targets * (logits.argmax(dim=1) == targets.argmax(dim=1))[:, None]
            counts = torch.stack([right.sum(dim=0), targets.sum(dim=0)], dim=1).long().tolist()
            rates = dict(zip(task.classes, counts, strict=True))
    return rates
