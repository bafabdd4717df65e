"""Labels only: the baseline for every other method."""

from torch import Tensor

from softbio.training.engine.batches import Batch
from softbio.training.methods.base import Method


class Supervised(Method):
    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        return self.heads.cross_entropy(
            self.run(self.job.augment(labelled.images)), labelled.targets
        )
