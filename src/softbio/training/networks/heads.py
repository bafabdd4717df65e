"""All tasks' classes lie side by side in one row. A missing label is a stretch of zeros."""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from softbio.core.tasks import AGE, YEARS, AgeRange, Task, years_within
from softbio.data.samples import Sample

CLOSE_YEARS = 5


def _label_std(ages: np.ndarray) -> np.ndarray:
    """How many years off an age label may well be: months for a baby, years for an adult."""
    return np.minimum(0.4 + 0.06 * ages, 2.5)


@functools.cache
def _age_target(ages: AgeRange) -> np.ndarray:
    blur = np.exp(-0.5 * ((YEARS - YEARS[:, None]) / _label_std(YEARS)[:, None]) ** 2)
    return years_within(ages) @ (blur / blur.sum(axis=1, keepdims=True))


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
        """Between two sets of probabilities: summed over tasks, averaged over rows and classes."""
        return torch.stack([part.mean() for part in self.split((first - second) ** 2)]).sum()

    def pseudo_labels(self, probabilities: Tensor, threshold: float, hard: bool = True) -> Tensor:
        """Targets from predictions, with zeros where the confidence is below `threshold`."""
        targets = []
        for task, part in zip(self.tasks, self.split(probabilities), strict=True):
            best = part.argmax(dim=1)
            if task == AGE:  # no single year is ever likely, so the years around it stand in
                close = (torch.arange(part.shape[1], device=part.device) - best[:, None]).abs()
                answer = part * (close <= CLOSE_YEARS)
            else:
                answer = part * F.one_hot(best, part.shape[1])
            confidence = answer.sum(dim=1, keepdim=True)
            targets.append((answer / confidence if hard else part) * (confidence >= threshold))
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
