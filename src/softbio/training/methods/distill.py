"""The default: frozen pretrained teachers label the whole pool, and a small student learns it.

The student also learns to give DINOv2's features, which say far more of an image than its label.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from softbio.training.config import Recipe
from softbio.training.engine.batches import Batch
from softbio.training.engine.cuda_graphs import CudaGraphRunner
from softbio.training.engine.job import Job
from softbio.training.methods.base import Method
from softbio.training.networks.backbones import layers_in_order
from softbio.training.networks.network import Network
from softbio.training.teachers.lesson import fast_features, prepare_lesson


class _Student(nn.Module):
    """Logits and the guess at the teacher's features, side by side."""

    def __init__(self, network: Network, projection: nn.Module) -> None:
        super().__init__()
        self.network, self.projection = network, projection

    def forward(self, images: Tensor) -> Tensor:
        features = self.network.describe(images)
        return torch.cat([*self.network.classify(features), self.projection(features)], 1).float()


class Distill(Method):
    recipe = Recipe(
        steps=1500, batch=128, labelled=0, unlabelled=1, weight_decay=0.05, clip=5.0, features=True
    )
    # In equal time, the top of a larger network learns more than the whole of a small one.
    preferred = replace(recipe, steps=700, backbone="mobilenetv3_large_100.ra_in1k", frozen=8)
    needs_labels = False

    def __init__(self, job: Job, network: Network) -> None:
        super().__init__(job, network)
        lesson = prepare_lesson(job, network)
        self.targets, self.weights = lesson.targets.to(job.device), lesson.weights.to(job.device)
        job.findings["teacher"] = lesson.evidence
        self.frozen = []
        if count := job.recipe.frozen:
            layers = layers_in_order(network.backbone, network.shape)[:count]
            self.frozen = [layer.requires_grad_(False) for layer in layers]
        self.projection = None
        if job.recipe.features and lesson.evidence["asked"]:
            self.taught = job.pool[self.weights[job.pool] > 0]
            self.features = fast_features(job, self.taught).to(job.device)
            torch.manual_seed(job.settings.seed)
            self.projection = nn.Linear(network.width, self.features.shape[1]).to(job.device)
            self.student = CudaGraphRunner(_Student(network, self.projection), job.halved)

    def train(self, mode: bool = True) -> "Distill":
        super().train(mode)
        for layer in self.frozen:  # their batch norm keeps its statistics
            layer.eval()
        return self

    def pool_weights(self) -> Tensor:
        return self.weights[self.job.pool]

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        images, targets = self.job.augment(unlabelled.images), self.targets[unlabelled.rows]
        if not self.projection:
            return self.heads.cross_entropy(self.run(images), targets)
        wanted = self.features[torch.searchsorted(self.taught, unlabelled.rows.contiguous())]
        outputs = self.student(images, self.training)
        logits, guess = outputs.split([targets.shape[1], wanted.shape[1]], dim=1)
        return self.heads.cross_entropy(logits, targets) + F.mse_loss(guess, wanted.float())
