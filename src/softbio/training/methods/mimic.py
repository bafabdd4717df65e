"""Learn from a larger trained model, given with `--teacher`, on every augmented view.

The teacher sees each view at its own size, before the photometric changes that the student sees.
"""

from dataclasses import dataclass

import torch
from torch.nn import functional as F

from softbio.core.errors import SoftbioError
from softbio.training.augment.photometric import sometimes, uniform
from softbio.training.config import Hyperparameters, Recipe, hyperparameter
from softbio.training.engine.batches import Batch
from softbio.training.engine.job import Job
from softbio.training.methods.base import Loss, Method
from softbio.training.networks.model_file import load_network
from softbio.training.settings import model_source


@dataclass(frozen=True)
class MimicHyperparameters(Hyperparameters):
    temperature: float = hyperparameter(2.0, 0.1, 20)  # softens both sides, as in Hinton et al.


class Mimic(Method):
    default_hyperparameters = MimicHyperparameters()
    default_recipe = Recipe(
        steps=3000,
        batch=64,
        labelled_batches=0,
        pool_batches=1,
        learning_rate=2e-3,
        weight_decay=0.05,
        max_grad_norm=5.0,
    )
    needs_labels = False
    hyperparameters: MimicHyperparameters

    def prepare(self, job: Job) -> None:
        super().prepare(job)
        teacher, info = load_network(model_source(job.config.settings.teacher))
        if info.tasks != self.heads.tasks:
            names = " ".join(f"--task {task.name}" for task in info.tasks)
            raise SoftbioError(f"the teacher has other tasks or classes; train with {names}")
        dtype = torch.bfloat16 if job.hardware.use_bf16 else torch.float32
        teacher.place(job.device, dtype)
        # A plain function, so that the teacher stays out of checkpoints and of training mode.
        self.teacher_logits = lambda images: teacher(teacher.frame(images).to(dtype))
        self.teacher_pixels = job.data.pixels_at(max(info.crop.height, info.crop.width))

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Loss:
        temperature = self.hyperparameters.temperature
        views = self.augment.geometric(self.teacher_pixels[unlabelled.indices])
        # Blends of two faces are new pictures to ask the teacher about, at no cost in labels.
        views = torch.lerp(views, views.roll(1, 0), uniform(views, 0, 0.5) * sometimes(views, 0.5))
        with torch.no_grad():
            targets = self.heads.probabilities(self.teacher_logits(views) / temperature)
        views = F.interpolate(views, self.network.shape, mode="bilinear")
        logits = self(self.augment.photometric(views))
        distillation = temperature**2 * self.heads.cross_entropy(logits / temperature, targets)
        return Loss({"distillation": distillation})
