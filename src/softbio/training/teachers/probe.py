"""A linear probe on frozen features that starts from a prior answer and corrects it with labels.

It is Bayesian ridge regression. The labels themselves choose how far each set of features is
trusted, and a closed form gives what it would have said of each label had it not seen that one.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from softbio.core.tasks import AGE, YEARS, Task
from softbio.training.engine.temperature import best_scale

_STRENGTHS = (0.0, 0.3, 1.0, 3.0)  # of a set of features, against noise of 1 in the labels
_SEARCH_LABELS = 400  # the search is cubic in these, and more change little
_SHARPNESS = 5.0  # what usually turns regressed class scores into logits
_LEAST = 0.005  # probability: a regressed score may be zero or less
# Errors in age grow with age, and are about even on this scale.
_AGE_SCALE = (torch.from_numpy(YEARS) + 2.0).sqrt().float()
_AGE_STD = 0.5  # the usual error, on that scale


def standardise(features: Tensor, like: Tensor) -> Tensor:
    """Centre and scale so that the rows of `like` have a length of about one."""
    scale = like.std(dim=0, correction=0).clamp(min=1e-3) * like.shape[1] ** 0.5
    return (features - like.mean(dim=0)).div_(scale)


@dataclass(frozen=True)
class Probe:
    task: Task
    strengths: tuple[float, ...]
    weights: Tensor
    scale: float  # for age, the errors' standard deviation; for classes, what makes logits
    leave_one_out: Tensor  # probabilities for each labelled row, had it been left out

    def __call__(self, features: Sequence[Tensor], prior: Tensor | None = None) -> Tensor:
        start = _start(self.task, prior, len(features[0]))
        blocks = _blocks(features, start)
        parts = self.weights.split([block.shape[1] for block in blocks])
        change = sum(b @ w * s**0.5 for b, w, s in zip(blocks, parts, self.strengths, strict=True))
        return _decode(self.task, start + change, self.scale, prior is not None)


def fit_probe(
    task: Task, features: Sequence[Tensor], targets: Tensor, prior: Tensor | None = None
) -> Probe:
    start, wanted = _start(task, prior, len(targets)), _encode(task, targets)
    root = _balance(task, targets).sqrt()[:, None]
    blocks = [block * root for block in _blocks(features, start)]
    residual = (wanted - start) * root
    strengths = _likeliest_strengths(blocks, residual)
    design = torch.cat([b * s**0.5 for b, s in zip(blocks, strengths, strict=True)], dim=1)
    solved = torch.linalg.solve(design.T @ design + torch.eye(design.shape[1]), design.T)
    weights = solved @ residual
    leverage = (design * solved.T).sum(dim=1, keepdim=True)
    leave_one_out = wanted - (residual - design @ weights) / (1 - leverage) / root
    if task == AGE:  # ten imagined labels keep the deviation sensible when real ones are few
        squares = (leave_one_out - wanted).square().sum() + 10 * _AGE_STD**2
        scale = float(squares / (len(wanted) + 10)) ** 0.5
    elif prior is None:
        scale = best_scale(leave_one_out, targets * root**2, _SHARPNESS)
    else:
        scale = best_scale(_logarithms(leave_one_out), targets * root**2)
    return Probe(
        task, strengths, weights, scale, _decode(task, leave_one_out, scale, prior is not None)
    )


def uncertainty(task: Task, probabilities: Tensor) -> Tensor:
    """From 0 to 1, how likely each answer is to be wrong. All ages are about as doubtful."""
    return torch.zeros(len(probabilities)) if task == AGE else 1 - probabilities.amax(dim=1)


def error(task: Task, probabilities: Tensor, targets: Tensor) -> float:
    """Mean absolute error in years, or one minus balanced accuracy."""
    if task == AGE:
        return ((probabilities - targets) @ torch.from_numpy(YEARS).float()).abs().mean().item()
    wrong = probabilities.argmax(dim=1) != targets.argmax(dim=1)
    return (wrong * _balance(task, targets)).mean().item()


def _balance(task: Task, targets: Tensor) -> Tensor:
    best = targets.argmax(dim=1)
    weights = torch.ones(len(best)) if task == AGE else 1 / best.bincount()[best]
    return weights / weights.mean()


def _encode(task: Task, probabilities: Tensor) -> Tensor:
    if task == AGE:
        return probabilities @ _AGE_SCALE[:, None] - _AGE_SCALE[30]
    return probabilities - 1 / len(task.classes)


def _logarithms(values: Tensor) -> Tensor:
    return (values + 1 / values.shape[1]).clamp(_LEAST, 1).log()


def _decode(task: Task, values: Tensor, scale: float, from_prior: bool) -> Tensor:
    if task != AGE:
        # A corrected prior is still a probability. Read as a logit, its doubts would be lost.
        return ((_logarithms(values) if from_prior else values) * scale).softmax(dim=1)
    # Half the deviation is left for the student, whose own errors widen what it learns.
    distance = (_AGE_SCALE - _AGE_SCALE[30] - values) / max(0.5 * scale, 0.15)
    return (-0.5 * distance**2 - _AGE_SCALE.log()).softmax(dim=1)


def _start(task: Task, prior: Tensor | None, count: int) -> Tensor:
    width = 1 if task == AGE else len(task.classes)
    return torch.zeros(count, width) if prior is None else _encode(task, prior)


def _blocks(features: Sequence[Tensor], start: Tensor) -> list[Tensor]:
    """The features, and a block that lets labels shift the prior answer or scale it away."""
    return [*features, F.pad(3 * start, (0, 1), value=1)]


def _likeliest_strengths(blocks: Sequence[Tensor], residual: Tensor) -> tuple[float, ...]:
    subset = slice(None, None, len(residual) // _SEARCH_LABELS + 1)
    kernels = torch.stack([block[subset] @ block[subset].T for block in blocks])
    residual = residual[subset]

    def cost(strengths: tuple[float, ...]) -> float:
        kernel = torch.tensordot(torch.tensor(strengths), kernels, 1) + torch.eye(len(residual))
        factor = torch.linalg.cholesky(kernel)
        misfit = torch.linalg.solve_triangular(factor, residual, upper=False).square().sum()
        # The added constant stands for labels not yet seen, some of which will be wrong.
        return float(len(residual) / 2 * (misfit + 1).log() + factor.diagonal().log().sum())

    # With no prior answer to fall back on, the features are all there is.
    choices = _STRENGTHS if blocks[-1][:, :-1].any() else _STRENGTHS[2:]
    return min(itertools.product(*[choices] * (len(blocks) - 1), _STRENGTHS), key=cost)
