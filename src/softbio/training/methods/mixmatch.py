"""MixMatch (Berthelot et al., 2019): guess sharpened labels, then mix everything with MixUp."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from softbio.training.config import Hyperparameters, Recipe, hyperparameter
from softbio.training.engine.batch_norm import keeping_statistics
from softbio.training.engine.batches import Batch
from softbio.training.methods.base import Loss, Method


@dataclass(frozen=True)
class MixMatchHyperparameters(Hyperparameters):
    """But for the ramp, the defaults are the paper's for CIFAR-10."""

    views: int = hyperparameter(2, 1, 16)  # of each unlabelled image, averaged into its guess
    temperature: float = hyperparameter(0.5, 0.01, 1)  # lower makes a guess sharper
    alpha: float = hyperparameter(0.75, 0.01, 100)  # of MixUp's beta distribution
    weight: float = hyperparameter(75.0, 0, 1000)  # of the consistency loss, once ramped up
    # 0 ramps over the whole run. The paper's 16,000 suits its million steps, and no short run.
    ramp_steps: int = hyperparameter(0, 0, 10**9)


class MixMatch(Method):
    default_hyperparameters = MixMatchHyperparameters()
    default_recipe = Recipe(
        pool_batches=1,
        learning_rate=5e-4,
        schedule="constant",
        weight_decay=0.02,
        ema_decay=0.999,
        augment="shift",
    )
    scratch_recipe = replace(default_recipe, learning_rate=2e-3)
    hyperparameters: MixMatchHyperparameters

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Loss:
        heads, count, views = self.heads, len(labelled.indices), self.hyperparameters.views
        images = self.augment(torch.cat([labelled.images, *[unlabelled.images] * views]))
        targets = torch.cat([labelled.targets, *[self._guess(images[count:])] * views])
        images, targets = mix_up(images, targets, self.hyperparameters.alpha)
        logits = self(images)
        supervised = heads.cross_entropy(logits[:count], targets[:count])
        consistency = heads.squared_error(heads.probabilities(logits[count:]), targets[count:])
        ramp_steps = self.hyperparameters.ramp_steps or self.recipe.steps
        weight = self.hyperparameters.weight * min(1, step / ramp_steps)
        return Loss({"supervised": supervised, "consistency": weight * consistency})

    @torch.no_grad()
    def _guess(self, images: Tensor) -> Tensor:
        """The sharpened mean of the answers for each image's views."""
        with keeping_statistics(self.network):  # they are to be those of the mixed images
            answers = self.heads.probabilities(self(images))
        mean = torch.stack(answers.chunk(self.hyperparameters.views)).mean(dim=0)
        return self.heads.probabilities(mean.log() / self.hyperparameters.temperature)


def mix_up(images: Tensor, targets: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Blend each image with a random other one, keeping it nearer to itself."""
    share = torch.distributions.Beta(alpha, alpha).sample((len(images), 1)).to(images.device)
    share = torch.maximum(share, 1 - share)
    others = torch.randperm(len(images), device=images.device)
    mixed = torch.lerp(images[others], images, share[..., None, None])
    return mixed, torch.lerp(targets[others], targets, share)
