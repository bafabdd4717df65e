"""Noisy Student (Xie et al., 2020): a teacher labels clean images for a fresh, noised student.

The student then becomes the teacher. Its noise is RandAugment, dropout and stochastic depth.
"""

import copy

import torch
from torch import Tensor

from softbio.training.augment.randaugment import randaugment
from softbio.training.config import Recipe
from softbio.training.engine.batches import Batch
from softbio.training.engine.job import Job
from softbio.training.methods.base import Method, Stage
from softbio.training.networks.network import Network

STUDENTS = 2
THRESHOLD = 0.3


class NoisyStudent(Method):
    recipe = Recipe(steps=1500, unlabelled=3, augment="shift", dropout=0.5, drop_path=0.2)
    guesses: Tensor

    def __init__(self, job: Job, network: Network) -> None:
        super().__init__(job, network)
        self.untrained = copy.deepcopy(network.state_dict())
        self.register_buffer("guesses", torch.zeros_like(job.targets))
        self.stage = 0

    def stages(self) -> list[Stage]:
        steps = max(1, self.job.recipe.steps // (STUDENTS + 1))
        students = [Stage(steps, name=f"Training student {n + 1}") for n in range(STUDENTS)]
        return [Stage(steps, name="Training the teacher"), *students]

    def begin(self, stage: int) -> None:
        self.stage = stage
        if stage:
            self.eval()
            answers = self.heads.probabilities(self.job.apply(self.logits, self.job.pool))
            self.guesses[self.job.pool] = self.heads.pseudo_labels(answers, THRESHOLD, hard=False)
            self.network.load_state_dict(self.untrained)

    def pool_weights(self) -> Tensor | None:
        return self.heads.balance(self.guesses[self.job.pool]) if self.stage else None

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        if not self.stage:
            images, targets = self.job.augment(labelled.images), labelled.targets
        else:
            images = randaugment(self.job.augment(torch.cat([labelled.images, unlabelled.images])))
            targets = torch.cat([labelled.targets, self.guesses[unlabelled.rows]])
        return self.heads.cross_entropy(self.run(images), targets)
