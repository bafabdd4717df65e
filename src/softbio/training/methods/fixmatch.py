"""FixMatch (Sohn et al., 2020): a sure answer on a weak view labels a strong view."""

from dataclasses import dataclass, replace

import torch

from softbio.training.augment.randaugment import cutout, randaugment
from softbio.training.config import Hyperparameters, Recipe, hyperparameter
from softbio.training.engine.batches import Batch
from softbio.training.methods.base import Loss, Method


@dataclass(frozen=True)
class FixMatchHyperparameters(Hyperparameters):
    """The defaults are the paper's."""

    threshold: float = hyperparameter(0.95, 0, 1)  # the least confidence of a pseudo-label
    weight: float = hyperparameter(1.0, 0, 1000)  # of the pseudo-labels' loss


class FixMatch(Method):
    default_hyperparameters = FixMatchHyperparameters()
    # The paper's SGD wrecks pretrained MobileNet weights in its first steps, so those get AdamW.
    default_recipe = Recipe(
        batch=16,
        pool_batches=7,
        learning_rate=3e-4,
        schedule="fixmatch",
        weight_decay=5e-4,
        ema_decay=0.999,
        augment="shift",
    )
    scratch_recipe = replace(default_recipe, optimizer="sgd", learning_rate=0.03)
    hyperparameters: FixMatchHyperparameters

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Loss:
        pool, augment, heads = unlabelled.images, self.augment, self.heads
        views = [augment(labelled.images), augment(pool), cutout(randaugment(augment(pool)))]
        known, weak, strong = self(torch.cat(views)).split([len(view) for view in views])
        pseudo_labels = heads.pseudo_labels(
            heads.probabilities(weak.detach()), self.hyperparameters.threshold
        )
        supervised = heads.cross_entropy(known, labelled.targets)
        consistency = self.hyperparameters.weight * heads.cross_entropy(strong, pseudo_labels)
        terms = {"supervised": supervised, "consistency": consistency}
        return Loss(terms, heads.mask_rates(pseudo_labels))
