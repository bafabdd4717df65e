"""FixMatch (Sohn et al., 2020): a sure answer on a weak view labels a strong view."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from softbio.training.augment.randaugment import cutout, randaugment
from softbio.training.config import Recipe
from softbio.training.engine.batches import Batch
from softbio.training.methods.base import Method, Stage

THRESHOLD = 0.95
WEIGHT = 1.0


class FixMatch(Method):
    # The paper's SGD wrecks pretrained MobileNet weights in its first steps, so those get AdamW.
    recipe = Recipe(
        batch=16, unlabelled=7, rate=3e-4, weight_decay=5e-4, average=0.999, augment="shift"
    )
    from_scratch = replace(recipe, optimizer="sgd", rate=0.03)

    def stages(self) -> list[Stage]:
        return [
            Stage(self.job.recipe.steps, lambda progress: math.cos(7 * math.pi * progress / 16))
        ]

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        pool, augment = unlabelled.images, self.job.augment
        views = [augment(labelled.images), augment(pool), cutout(randaugment(augment(pool)))]
        known, weak, strong = self.run(torch.cat(views)).split([len(view) for view in views])
        guesses = self.heads.pseudo_labels(self.heads.probabilities(weak.detach()), THRESHOLD)
        supervised = self.heads.cross_entropy(known, labelled.targets)
        return supervised + WEIGHT * self.heads.cross_entropy(strong, guesses)
