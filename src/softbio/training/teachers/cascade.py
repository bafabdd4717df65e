"""Label a pool with two teachers.

The slow one, with its prompts and the real labels, answers for a few thousand images. The fast
one learns from those answers, labels the rest, and says which images to ask about next.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from softbio.core.tasks import Task
from softbio.training.networks.heads import Heads
from softbio.training.teachers.probe import fit_probe, standardise, uncertainty
from softbio.training.teachers.prompts import prompt_answers

SLOW_LABELLED = 1500  # the most labelled images that the slow teacher looks at
ROUNDS = (
    800,
    600,
    600,
    500,
)  # unlabelled images that it is asked about: at random, then by uncertainty


@dataclass(frozen=True)
class PseudoLabels:
    probabilities: Tensor  # [images, all classes]
    asked: Tensor  # bool: the slow teacher saw this row
    leave_one_out: dict[
        str, tuple[Tensor, Tensor]
    ]  # task -> labelled indices, and answers without them


def label_pool(
    heads: Heads, fast: Tensor, slow: Callable[[Tensor], Tensor], labels: Tensor
) -> PseudoLabels:
    """`fast` and `labels` have a row for each image, in random order. `slow` takes indices."""
    fast = standardise(fast, fast)
    known = labels.any(dim=1)
    asked = torch.zeros(len(fast), dtype=torch.bool)
    for part in heads.split(labels):
        asked[part.any(dim=1).nonzero()[: SLOW_LABELLED // len(heads.tasks), 0]] = True
    priority = -torch.arange(len(fast), dtype=torch.float32)
    for count in ROUNDS:
        waiting = (~asked & ~known).nonzero()[:, 0]
        asked[waiting[priority[waiting].argsort(descending=True, stable=True)[:count]]] = True
        indices = asked.nonzero()[:, 0]
        features = slow(indices)
        results = [
            _label_task(task, fast, indices, features, part)
            for task, part in zip(heads.tasks, heads.split(labels), strict=True)
        ]
        answers = [answer for answer, _ in results]
        priority = torch.stack(
            [uncertainty(*pair) for pair in zip(heads.tasks, answers, strict=True)]
        ).sum(0)
    leave_one_out = {
        t.name: pair for t, (_, pair) in zip(heads.tasks, results, strict=True) if pair
    }
    return PseudoLabels(torch.cat(answers, dim=1), asked, leave_one_out)


def _label_task(
    task: Task, fast: Tensor, indices: Tensor, slow: Tensor, labels: Tensor
) -> tuple[Tensor, tuple[Tensor, Tensor] | None]:
    known = labels.any(dim=1)
    prior, leave_one_out = prompt_answers(slow, task), None
    answers = torch.zeros_like(labels)
    if (taught := known[indices]).any():
        both = [standardise(slow, slow), fast[indices]]
        start = None if prior is None else prior[taught]
        probe = fit_probe(task, [part[taught] for part in both], labels[indices[taught]], start)
        answers[indices], leave_one_out = probe(both, prior), (indices[taught], probe.leave_one_out)
    elif prior is not None:
        answers[indices] = prior
    answers[known] = labels[known]
    if (rest := ~answers.any(dim=1)).any():
        answers[rest] = fit_probe(task, [fast[~rest]], answers[~rest])([fast])[rest]
    return answers, leave_one_out


def outlier_mask(features: Tensor, known: Tensor) -> Tensor:
    """Which images look nothing like any labelled image, such as a wall in a folder of faces."""
    if known.sum() < 10:
        return torch.zeros_like(known)
    unit = F.normalize(features[:, : features.shape[1] // 2], dim=1)  # the class token
    closest = (unit @ unit[known][:500].T).topk(2, dim=1).values
    unlike = (closest[:, 0] < 0.5 * closest[known, 1].median()) & ~known
    # If most of the pool is unlike the labels, it is another camera's and not junk.
    return unlike if unlike.sum() < 0.6 * (~known).sum() else torch.zeros_like(known)
