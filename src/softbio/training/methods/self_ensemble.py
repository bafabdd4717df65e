"""Self-ensemble training: two augmented views of an unlabelled image should get one answer.

The paper leaves two things open. Here the predictions compared are probabilities, and both
losses share one optimiser step.
"""

import torch
from torch import Tensor

from softbio.training.config import Recipe
from softbio.training.engine.batches import Batch
from softbio.training.methods.base import Method

ALPHA = 1.0


class SelfEnsemble(Method):
    recipe = Recipe(unlabelled=1)

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        pool = unlabelled.images
        logits = self.run(self.job.augment(torch.cat([labelled.images, pool, pool])))
        count = len(labelled.rows)
        first, second = self.heads.probabilities(logits[count:]).chunk(2)
        supervised = self.heads.cross_entropy(logits[:count], labelled.targets)
        return supervised + ALPHA * self.heads.squared_error(first, second)
