"""MixMatch (Berthelot et al., 2019): guess sharpened labels, then mix everything with MixUp."""

from dataclasses import replace

import torch
from torch import Tensor

from softbio.training.config import Recipe
from softbio.training.engine.batches import Batch
from softbio.training.methods.base import Method, Stage, constant

VIEWS = 2
TEMPERATURE = 0.5
ALPHA = 0.75
WEIGHT = 75.0
RAMP_STEPS = 16_000


class MixMatch(Method):
    recipe = Recipe(unlabelled=1, rate=5e-4, weight_decay=0.02, average=0.999, augment="shift")
    from_scratch = replace(recipe, rate=2e-3)

    def stages(self) -> list[Stage]:
        return [Stage(self.job.recipe.steps, constant)]

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        count = len(labelled.rows)
        images = self.job.augment(torch.cat([labelled.images, *[unlabelled.images] * VIEWS]))
        with torch.no_grad():
            mean = torch.stack(
                self.heads.probabilities(self.run(images[count:])).chunk(VIEWS)
            ).mean(0)
            guesses = self.heads.probabilities(mean.log() / TEMPERATURE)
        images, targets = mix_up(images, torch.cat([labelled.targets, *[guesses] * VIEWS]))
        logits = self.run(images)
        supervised = self.heads.cross_entropy(logits[:count], targets[:count])
        agreement = self.heads.squared_error(
            self.heads.probabilities(logits[count:]), targets[count:]
        )
        return supervised + WEIGHT * min(1, step / RAMP_STEPS) * agreement


def mix_up(images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Blend each row with a random other one, keeping it nearer to itself."""
    share = torch.distributions.Beta(ALPHA, ALPHA).sample((len(images), 1)).to(images.device)
    share = torch.maximum(share, 1 - share)
    others = torch.randperm(len(images), device=images.device)
    mixed = torch.lerp(images[others], images, share[..., None, None])
    return mixed, torch.lerp(targets[others], targets, share)
