"""Self-ensemble training (Nadimpalli et al., 2021): two views of an image should get one answer.

The paper leaves two things open. Here the predictions compared are probabilities, and both
losses share one optimiser step.
"""

from dataclasses import dataclass

import torch

from softbio.training.config import Hyperparameters, Recipe, hyperparameter
from softbio.training.engine.batches import Batch
from softbio.training.methods.base import Loss, Method


@dataclass(frozen=True)
class SelfEnsembleHyperparameters(Hyperparameters):
    weight: float = hyperparameter(1.0, 0, 1000)  # of the consistency loss: the paper's α


class SelfEnsemble(Method):
    default_hyperparameters = SelfEnsembleHyperparameters()
    default_recipe = Recipe(pool_batches=1)
    hyperparameters: SelfEnsembleHyperparameters

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Loss:
        pool, count = unlabelled.images, len(labelled.indices)
        logits = self(self.augment(torch.cat([labelled.images, pool, pool])))
        first, second = self.heads.probabilities(logits[count:]).chunk(2)
        supervised = self.heads.cross_entropy(logits[:count], labelled.targets)
        consistency = self.hyperparameters.weight * self.heads.squared_error(first, second)
        return Loss({"supervised": supervised, "consistency": consistency})
