"""Choose the images whose labels teach the most, with a linear probe on frozen features."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from softbio.core.tasks import AGE, MAX_AGE, YEARS, Task, years_within
from softbio.data.labels import parse_age
from softbio.training.teachers.cascade import outlier_mask
from softbio.training.teachers.probe import Probe, fit_probe

LEAST_LABELS = 18  # with fewer, a probe's doubts are no better a guide than chance
# Until there are this many labels, three in ten stay random. Asking only about the boundary
# from the start loses on easy tasks, whose first few hard cases are mostly mislabelled.
_EXPLORE_UNTIL, _EXPLORE_SHARE = 50, 0.3
_SHORTLIST = 10  # candidates weighed for each one chosen; for age, more were no better
_TYPICAL = 400  # images that stand for the whole pool
_PRIOR_VARIANCE = 3.0  # of the probe's weights, as it usually settles on for age
_SUSPECT_PROBABILITY = 0.25  # a label that the others make less likely than this looks wrong
_SUSPECT_YEARS = 3.0  # as does an age that is off by this many times the mean error


class Chooser:
    """A probe fitted to the labels so far: what it would guess, and what it would ask.

    Args:
        task: What the labels are of.
        features: A standardised row for each image.
        labels: By row of `features`, a class or an age, as a label file has them.
    """

    def __init__(self, task: Task, features: Tensor, labels: Mapping[int, str]) -> None:
        self._task, self._features = task, features
        self._labelled = np.array(list(labels), int)
        self._probe: Probe | None = None
        if len(labels) >= LEAST_LABELS and len(set(labels.values())) > 1:
            self._targets = self._encode(list(labels.values()))
            targets = torch.from_numpy(self._targets)
            self._probe = fit_probe(task, [features[self._labelled]], targets)

    @property
    def fitted(self) -> bool:
        """Whether there are labels enough to guess. Until then, images are chosen at random."""
        return self._probe is not None

    def choose(self, free: np.ndarray, count: int, random: np.random.Generator) -> list[int]:
        """Up to `count` of the rows `free`, to be labelled next."""
        free = random.permutation(free)
        if not self._probe or len(free) <= count:
            return free[:count].tolist()
        if self._task == AGE:
            shortlist = self._without_outliers(free[: _SHORTLIST * count], count)
            return self._most_informative(shortlist, free[-_TYPICAL:], count)
        explored = round(_EXPLORE_SHARE * count) if len(self._labelled) < _EXPLORE_UNTIL else 0
        at_random, free = free[:explored], free[explored:]
        # Scoring every row and then picking is faster than first copying the free ones.
        best_two = self._probe([self._features]).topk(2, dim=1).values.numpy()[free]
        nearest = free[np.argsort(best_two[:, 0] - best_two[:, 1], kind="stable")]
        nearest = self._without_outliers(nearest[: _SHORTLIST * count], count)
        return [*nearest[: count - explored].tolist(), *at_random.tolist()]

    def guess(self, indices: Sequence[int]) -> list[str]:
        """The likeliest class, or the expected age, of each row."""
        return self._decode(self._probabilities(indices))

    def marks(self, labels: Mapping[int, str]) -> np.ndarray:
        """For each label, whether the guess is right; for age, by how many years it is off."""
        probabilities = self._probabilities(list(labels))
        targets = self._encode(list(labels.values()))
        if self._task == AGE:
            return np.abs((probabilities - targets) @ YEARS)
        return probabilities.argmax(axis=1) == targets.argmax(axis=1)

    def suspects(self) -> dict[int, str]:
        """The labelled rows that the other labels contradict, worst first, with what those say."""
        if not self._probe:
            return {}
        leave_one_out = self._probe.leave_one_out.numpy()
        if self._task == AGE:
            errors = np.abs((leave_one_out - self._targets) @ YEARS)
            excess = errors - _SUSPECT_YEARS * errors.mean()
        else:
            support = (leave_one_out * self._targets).sum(axis=1)
            excess = _SUSPECT_PROBABILITY * leave_one_out.max(axis=1) - support
        worst = np.argsort(-excess)[: (excess > 0).sum()]
        guesses = self._decode(leave_one_out[worst])
        return dict(zip(self._labelled[worst].tolist(), guesses, strict=True))

    def _probabilities(self, indices: Sequence[int]) -> np.ndarray:
        assert self._probe
        return self._probe([self._features[list(indices)]]).numpy()

    def _encode(self, labels: Sequence[str]) -> np.ndarray:
        if self._task == AGE:
            ages = [parse_age(label) or (0, MAX_AGE) for label in labels]
            return np.array([years_within(age) for age in ages], np.float32)
        classes = self._task.classes
        return np.eye(len(classes), dtype=np.float32)[[classes.index(label) for label in labels]]

    def _decode(self, probabilities: np.ndarray) -> list[str]:
        if self._task == AGE:
            return [f"{age:.0f}" for age in probabilities @ YEARS]
        return [self._task.classes[index] for index in probabilities.argmax(axis=1)]

    def _without_outliers(self, candidates: np.ndarray, count: int) -> np.ndarray:
        """A picture of a wall is as doubtful as can be, and teaches nothing."""
        indices = np.concatenate([candidates, self._labelled])
        is_labelled = torch.arange(len(indices)) >= len(candidates)
        outliers = outlier_mask(self._features[indices], is_labelled).numpy()[: len(candidates)]
        return candidates if (~outliers).sum() < count else candidates[~outliers]

    def _most_informative(
        self, candidates: np.ndarray, typical: np.ndarray, count: int
    ) -> list[int]:
        """Age has no boundary to be near. Take what most reduces the variance of all the guesses."""
        known, pool = self._features[self._labelled], self._features[typical]
        features = self._features[candidates]
        precision = torch.eye(known.shape[1]) / _PRIOR_VARIANCE + known.T @ known
        # Row i: how the probe's weights, and then its guesses, move with candidate i's label.
        gain = torch.linalg.solve(precision, features.T).T
        effect = gain @ pool.T
        picks: list[int] = []
        for _ in range(count):
            variance = (gain * features).sum(dim=1) + 1
            worth = effect.square().sum(dim=1) / variance
            worth[picks] = -1
            picks.append(best := int(worth.argmax()))
            overlap = (features @ gain[best] / variance[best])[:, None]
            gain, effect = gain - overlap * gain[best], effect - overlap * effect[best]
        return candidates[picks].tolist()
