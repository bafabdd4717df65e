"""Noisy Student (Xie et al., 2020): a teacher labels clean images for a fresh, noised student.

The student then becomes the teacher. Its noise is RandAugment, dropout and stochastic depth.
"""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from softbio.training.augment.randaugment import randaugment
from softbio.training.config import Hyperparameters, Recipe, hyperparameter
from softbio.training.engine.batches import Batch
from softbio.training.engine.job import Job
from softbio.training.methods.base import Loss, Method, Stage


@dataclass(frozen=True)
class NoisyStudentHyperparameters(Hyperparameters):
    students: int = hyperparameter(2, 1, 20)  # they and the first teacher share the steps
    threshold: float = hyperparameter(0.3, 0, 1)  # the paper's least confidence of a pseudo-label


class NoisyStudent(Method):
    default_hyperparameters = NoisyStudentHyperparameters()
    default_recipe = Recipe(steps=1500, pool_batches=3, augment="shift", dropout=0.5, drop_path=0.2)
    hyperparameters: NoisyStudentHyperparameters
    guesses: Tensor  # the pseudo-labels, by index; checkpoints know them by this name
    stage = 0

    def prepare(self, job: Job) -> None:
        super().prepare(job)
        self.untrained = copy.deepcopy(self.network.state_dict())
        self.register_buffer("guesses", torch.zeros_like(job.data.targets))

    def stages(self) -> list[Stage]:
        count = self.hyperparameters.students
        steps = max(1, self.recipe.steps // (count + 1))
        students = [Stage(steps, name=f"Training student {n + 1}") for n in range(count)]
        return [Stage(steps, name="Training the teacher"), *students]

    def begin(self, stage: int) -> None:
        self.stage = stage
        if stage:
            pool, threshold = self.job.data.pool, self.hyperparameters.threshold
            self.eval()
            answers = self.heads.probabilities(self.job.in_batches(self.logits, pool))
            self.guesses[pool] = self.heads.pseudo_labels(answers, threshold, hard=False)
            self.network.load_state_dict(self.untrained)

    def pool_weights(self) -> Tensor | None:
        return self.heads.balance(self.guesses[self.job.data.pool]) if self.stage else None

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Loss:
        if not self.stage:
            logits = self(self.augment(labelled.images))
            return Loss({"supervised": self.heads.cross_entropy(logits, labelled.targets)})
        logits = self(randaugment(self.augment(torch.cat([labelled.images, unlabelled.images]))))
        count, pseudo_labels = len(labelled.indices), self.guesses[unlabelled.indices]
        share = count / len(logits)  # every image of the step weighs the same
        terms = {
            "supervised": share * self.heads.cross_entropy(logits[:count], labelled.targets),
            "pseudo_label": (1 - share) * self.heads.cross_entropy(logits[count:], pseudo_labels),
        }
        return Loss(terms, self.heads.mask_rates(pseudo_labels))
