"""Labels only: the baseline for every other method."""

from softbio.training.engine.batches import Batch
from softbio.training.methods.base import Loss, Method


class Supervised(Method):
    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Loss:
        logits = self(self.augment(labelled.images))
        return Loss({"supervised": self.heads.cross_entropy(logits, labelled.targets)})
