"""All tasks' classes lie side by side in one row. A missing label is a stretch of zeros."""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from softbio.core.tasks import AGE, GENDER, YEARS, AgeRange, Task, years_within
from softbio.data.samples import Sample

# An age estimate is sure if it lies within this many years, plus this share, of its own median.
# That is about twice the usual error of a good model, as 95% of a bell lies within two deviations.
SURE_YEARS, SURE_SHARE = 4, 0.3


def _label_std(ages: np.ndarray) -> np.ndarray:
    """How many years off an age label may well be: months for a baby, years for an adult."""
    return np.minimum(0.4 + 0.06 * ages, 2.5)


@functools.cache
def _year_targets() -> np.ndarray:
    """[101, 101]: the target for a label of each exact age."""
    blur = np.exp(-0.5 * ((YEARS - YEARS[:, None]) / _label_std(YEARS)[:, None]) ** 2)
    return blur / blur.sum(axis=1, keepdims=True)


@functools.cache
def _age_target(ages: AgeRange) -> np.ndarray:
    return years_within(ages) @ _year_targets()


def _age_pseudo_label(probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """A label of the median age, and its confidence. No single year is ever likely."""
    median = (probabilities.cumsum(dim=1) < 0.5).sum(dim=1, keepdim=True)
    years = torch.arange(len(YEARS), device=probabilities.device)
    close = (years - median).abs() <= SURE_YEARS + SURE_SHARE * median
    targets = torch.from_numpy(_year_targets()).float().to(probabilities.device)
    return targets[median[:, 0]], (probabilities * close).sum(dim=1)


def gender_rates(scores: Tensor, targets: Tensor) -> dict[str, list[int]]:
    """For each true gender, the right answers and the total, as `ModelInfo` holds them."""
    right = targets * (scores.argmax(dim=1) == targets.argmax(dim=1))[:, None]
    counts = torch.stack([right.sum(dim=0), targets.sum(dim=0)], dim=1).long().tolist()
    return dict(zip(GENDER.classes, counts, strict=True))


class Heads:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tuple(tasks)
        self.sizes = [len(task.classes) for task in tasks]

    def split(self, values: Tensor) -> tuple[Tensor, ...]:
        return values.split(self.sizes, dim=1)

    def encode(self, samples: Sequence[Sample]) -> Tensor:
        parts = [np.zeros((len(samples), size), np.float32) for size in self.sizes]
        for task, part in zip(self.tasks, parts, strict=True):
            for index, sample in enumerate(samples):
                if task == AGE and sample.age:
                    part[index] = _age_target(sample.age)
                elif label := sample.label(task.name):
                    part[index, task.classes.index(label)] = 1
        return torch.from_numpy(np.hstack(parts))

    def probabilities(self, logits: Tensor) -> Tensor:
        return torch.cat([part.softmax(dim=1) for part in self.split(logits.float())], dim=1)

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Summed over tasks, averaged over all rows."""
        logs = torch.cat([part.log_softmax(dim=1) for part in self.split(logits.float())], dim=1)
        return -(targets * logs).sum(dim=1).mean()

    def squared_error(self, first: Tensor, second: Tensor) -> Tensor:
        """Between two sets of probabilities: summed over tasks, averaged over rows and classes.

        A mean over 101 years would all but vanish. So age counts as the two-class question
        "older than this year?", at the year where the two differ most.
        """
        errors = [
            difference.cumsum(dim=1).square().amax(dim=1) if task == AGE else difference.square()
            for task, difference in zip(self.tasks, self.split(first - second), strict=True)
        ]
        return torch.stack([error.mean() for error in errors]).sum()

    def pseudo_labels(self, probabilities: Tensor, threshold: float, hard: bool = True) -> Tensor:
        """Targets from predictions, with zeros where the confidence is below `threshold`."""
        targets = []
        for task, part in zip(self.tasks, self.split(probabilities), strict=True):
            if task == AGE:
                label, confidence = _age_pseudo_label(part)
            else:
                confidence, best = part.max(dim=1)
                label = F.one_hot(best, part.shape[1]).to(part.dtype)
            targets.append((label if hard else part) * (confidence >= threshold)[:, None])
        return torch.cat(targets, dim=1)

    def mask_rates(self, pseudo_labels: Tensor) -> dict[str, Tensor]:
        """For each task, the share of images that were sure enough to get a pseudo-label."""
        parts = zip(self.tasks, self.split(pseudo_labels), strict=True)
        return {f"mask_rate_{task.name}": part.any(dim=1).float().mean() for task, part in parts}

    def balance(self, targets: Tensor) -> Tensor:
        """A weight for each row that gives every class of each class task the same total."""
        weights = torch.ones(len(targets), device=targets.device)
        for task, part in zip(self.tasks, self.split(targets), strict=True):
            if task != AGE:
                best = part.argmax(dim=1)
                known = part.any(dim=1).float()  # rows of zeros count for no class
                # A class under a twentieth of an even share is not raised further: it may be noise.
                counts = best.bincount(known).clamp(min=1 + known.sum() / (20 * part.shape[1]))
                weights = weights / counts[best]
        return weights / weights.mean()

    def scores(self, probabilities: Tensor, targets: Tensor) -> dict[str, float]:
        """Accuracy for each class task and mean absolute error for age, over the labelled rows."""
        scores = {}
        pairs = zip(self.split(probabilities), self.split(targets), strict=True)
        for task, (guess, truth) in zip(self.tasks, pairs, strict=True):
            if not (known := truth.sum(dim=1) > 0).any():
                continue
            if task == AGE:
                years = torch.arange(truth.shape[1], device=truth.device)
                scores["age_mae"] = ((guess - truth) * years).sum(dim=1).abs()[known].mean().item()
            else:
                right = guess.argmax(dim=1) == truth.argmax(dim=1)
                scores[f"{task.name}_accuracy"] = right[known].float().mean().item()
        return scores
