"""The default: frozen pretrained teachers label the whole pool, and a small student learns it.

The student also learns to give the fast teacher's features, which say far more of an image than its label.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from softbio.runs.metrics import TeacherEvidence
from softbio.training.config import Hyperparameters, Recipe, hyperparameter
from softbio.training.engine.batches import Batch
from softbio.training.engine.cuda_graphs import CudaGraphRunner
from softbio.training.engine.job import Job
from softbio.training.methods.base import Loss, Method
from softbio.training.networks.backbones import layers_in_order
from softbio.training.networks.network import Network
from softbio.training.teachers.targets import feature_targets, teacher_targets


@dataclass(frozen=True)
class DistillHyperparameters(Hyperparameters):
    feature_weight: float = hyperparameter(1.0, 0, 100)  # of the loss on those features


class _Student(nn.Module):
    """Logits and the guess at the teacher's features, side by side."""

    def __init__(self, network: Network, projection: nn.Module) -> None:
        super().__init__()
        self.network, self.projection = network, projection

    def forward(self, images: Tensor) -> Tensor:
        features = self.network.forward_features(images)
        return torch.cat([*self.network.classify(features), self.projection(features)], 1).float()


class Distill(Method):
    default_hyperparameters = DistillHyperparameters()
    default_recipe = Recipe(
        steps=1500,
        batch=128,
        labelled_batches=0,
        pool_batches=1,
        weight_decay=0.05,
        max_grad_norm=5.0,
    )
    # 2.6 MB, and of plain ReLUs, which int8 holds well. Its first layers work on the
    # largest maps, so freezing them saves the most time.
    preferred_recipe = replace(
        default_recipe,
        backbone="mobilenetv4_conv_small.e2400_r224_in1k:18",
        frozen_layers=4,
        steps=1600,
        max_passes=25,
        min_steps=200,
        batch=64,
    )
    needs_labels = False
    hyperparameters: DistillHyperparameters

    def prepare(self, job: Job) -> None:
        super().prepare(job)
        network, pool = self.network, job.data.pool
        self.frozen: list[nn.Module] = []
        self.teacher = teacher_targets(job, network).to(job.device)
        if count := self.recipe.frozen_layers:
            layers = layers_in_order(network.backbone, network.shape)[:count]
            self.frozen = [layer.requires_grad_(False) for layer in layers]
        self.projection = None
        teachers_ran = "strays" in self.teacher.evidence
        has_them = self.teacher.evidence.get("faces") and job.config.settings.init
        if self.hyperparameters.feature_weight and teachers_ran and not has_them:
            self.taught = pool[self.teacher.weights[pool] > 0]
            self.features = feature_targets(job, self.taught, self.teacher.evidence).to(job.device)
            torch.manual_seed(job.config.settings.seed)
            self.projection = nn.Linear(network.width, self.features.shape[1]).to(job.device)
            student = _Student(network, self.projection)
            self.student = CudaGraphRunner(student, job.hardware.use_bf16)

    def train(self, mode: bool = True) -> Distill:
        super().train(mode)
        for layer in self.frozen:  # their batch norm keeps its statistics
            layer.eval()
        return self

    def pool_weights(self) -> Tensor:
        return self.teacher.weights[self.job.data.pool]

    def evidence(self) -> TeacherEvidence:
        return self.teacher.evidence

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Loss:
        images, targets = self.augment(unlabelled.images), self.teacher.targets[unlabelled.indices]
        if not self.projection:
            return Loss({"distillation": self.heads.cross_entropy(self(images), targets)})
        wanted = self.features[torch.searchsorted(self.taught, unlabelled.indices.contiguous())]
        outputs = self.student(images, self.training)
        logits, features = outputs.split([targets.shape[1], wanted.shape[1]], dim=1)
        terms = {
            "distillation": self.heads.cross_entropy(logits, targets),
            "features": self.hyperparameters.feature_weight * F.mse_loss(features, wanted.float()),
        }
        return Loss(terms)
