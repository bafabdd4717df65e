"""Label a pool with two teachers.

The slow one, with its prompts and the real labels, answers for a share of the images. The fast
one learns from those answers, labels the rest, and says which images to ask about next.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from softbio.core.tasks import AGE, Task
from softbio.training.networks.heads import Heads
from softbio.training.teachers.probe import fit_probe, standardise, uncertainty
from softbio.training.teachers.prompts import prompt_answers

SLOW_LABELLED = 1500  # the most labelled images that the slow teacher looks at
SLOW_LABELLED_GENDER = 200  # on faces' gender, more do not improve on its prompts
# Of the unlabelled images that it is asked about: first at random, then by uncertainty.
ROUND_SHARES = (0.32, 0.24, 0.24, 0.2)
# A fast teacher with answers of its own knows at once which images are hard.
ROUND_SHARES_IF_QUICK = (0, 1)
# A probe that learned from fewer images than this gains about a point by learning again from its
# own answers, since the whole pool shows better which features go together.
SELF_TRAINING_BELOW = 1000
SELF_TRAINING_ROUNDS = 2

LeaveOneOut = tuple[Tensor, Tensor]  # the labelled indices, and the answer for each without it


@dataclass(frozen=True)
class PseudoLabels:
    probabilities: Tensor  # [images, all classes]
    asked: Tensor  # bool: the slow teacher saw this image, or without one, it has a label
    leave_one_out: dict[str, LeaveOneOut]  # by task


def slow_labelled(heads: Heads, faces: bool) -> int:
    return SLOW_LABELLED_GENDER if faces and AGE not in heads.tasks else SLOW_LABELLED


def label_pool(
    heads: Heads,
    fast: Tensor,
    slow: Callable[[Tensor], Tensor],
    labels: Tensor,
    budget: int,
    quick: Mapping[Task, Tensor] | None = None,
) -> PseudoLabels:
    """Answer for every image.

    Args:
        heads: The tasks.
        fast: The fast teacher's features of each image, in random order.
        slow: Gives the slow teacher's features for indices into `fast`.
        labels: Each image's targets; zeros where it has no label.
        budget: How many unlabelled images to ask the slow teacher about. With 0 it is not run.
        quick: The fast teacher's own answers for each image, if it has any.
    """
    quick = quick or {}
    fast = standardise(fast, fast)
    known = labels.any(dim=1)
    asked = torch.zeros(len(fast), dtype=torch.bool)
    most = slow_labelled(heads, bool(quick)) // len(heads.tasks)
    for part in heads.split(labels):
        asked[part.any(dim=1).nonzero()[:most, 0]] = True
    priority = -torch.arange(len(fast), dtype=torch.float32)
    shares = ROUND_SHARES_IF_QUICK if quick else ROUND_SHARES
    for share in shares if budget else (0,):
        waiting = (~asked & ~known).nonzero()[:, 0]
        most_wanted = priority[waiting].argsort(descending=True, stable=True)
        asked[waiting[most_wanted[: round(share * budget)]]] = True
        indices = asked.nonzero()[:, 0]
        features = slow(indices) if budget and len(indices) else None
        results = {
            task: _label_task(task, fast, indices, features, part, quick.get(task))
            for task, part in zip(heads.tasks, heads.split(labels), strict=True)
        }
        priority = torch.stack([uncertainty(t, a) for t, (a, _) in results.items()]).sum(dim=0)

    for (task, (answers, _)), part in zip(results.items(), heads.split(labels), strict=True):
        guessed = ~asked & ~part.any(dim=1)
        # Regressed again, ages would only shrink toward their mean.
        few = task not in quick and (~guessed).sum() < SELF_TRAINING_BELOW
        if task != AGE and guessed.any() and few:
            for _ in range(SELF_TRAINING_ROUNDS):
                answers[guessed] = fit_probe(task, [fast], answers).leave_one_out[guessed]
    probabilities = torch.cat([answers for answers, _ in results.values()], dim=1)
    leave_one_out = {task.name: pair for task, (_, pair) in results.items() if pair}
    return PseudoLabels(probabilities, asked, leave_one_out)


def _label_task(
    task: Task,
    fast: Tensor,
    asked: Tensor,
    slow: Tensor | None,
    labels: Tensor,
    quick: Tensor | None,
) -> tuple[Tensor, LeaveOneOut | None]:
    """`slow` has the features of the images whose indices are in `asked`."""
    known = labels.any(dim=1)
    prior = None if slow is None else prompt_answers(slow, task)
    features = [fast[asked]] if slow is None else [standardise(slow, slow), fast[asked]]
    # Then the asked images are the ones that the fast teacher is unsure of, and often wrong about.
    asked_are_hard = quick is not None and task != AGE
    if asked_are_hard and prior is not None:
        features = features[:1]
    elif quick is not None:  # on age, it errs by less than the prompts do
        prior = quick[asked]
    answers, leave_one_out = torch.zeros_like(labels), None
    if (taught := known[asked]).any():
        start = None if prior is None else prior[taught]
        probe = fit_probe(task, [part[taught] for part in features], labels[asked[taught]], start)
        answers[asked], leave_one_out = probe(features, prior), (asked[taught], probe.leave_one_out)
    elif prior is not None:
        answers[asked] = prior
    answers[known] = labels[known]
    rest = ~answers.any(dim=1)
    examples = known if asked_are_hard else ~rest
    if quick is not None and not examples.any():
        answers[rest] = quick[rest]
    elif rest.any():
        start = None if quick is None else quick[examples]
        probe = fit_probe(task, [fast[examples]], answers[examples], start)
        answers[rest] = probe([fast], quick)[rest]
    return answers, leave_one_out


def outlier_mask(features: Tensor, known: Tensor) -> Tensor:
    """Which images look nothing like any labelled one, such as a wall in a folder of faces."""
    if known.sum() < 10:  # too few to say what is usual
        return torch.zeros_like(known)
    unit = F.normalize(features[:, : features.shape[1] // 2], dim=1)  # the class token
    closest = (unit @ unit[known][:500].T).topk(2, dim=1).values
    usual = closest[known, 1].median()  # a labelled image's closest is itself
    unlike = (closest[:, 0] < 0.5 * usual) & ~known
    # If most of the pool is unlike the labels, it is another camera's and not junk.
    return unlike if unlike.sum() < 0.6 * (~known).sum() else torch.zeros_like(known)
