"""Learn from a larger trained model, given with `--teacher`, on every augmented view.

The teacher sees each view clean and at its own size. The student sees it spoiled.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from softbio.core.errors import SoftbioError
from softbio.training.augment.photometric import sometimes, uniform
from softbio.training.config import Recipe
from softbio.training.engine.batches import Batch
from softbio.training.engine.job import Job
from softbio.training.methods.base import Method
from softbio.training.networks.model_file import load_network
from softbio.training.networks.network import Network

TEMPERATURE = 2.0


class Mimic(Method):
    recipe = Recipe(
        steps=3000, batch=64, labelled=0, unlabelled=1, rate=2e-3, weight_decay=0.05, clip=5.0
    )
    needs_labels = False

    def __init__(self, job: Job, network: Network) -> None:
        super().__init__(job, network)
        teacher, info = load_network(job.settings.teacher)
        if info.tasks != network.heads.tasks:
            names = " ".join(f"--task {task.name}" for task in info.tasks)
            raise SoftbioError(f"the teacher has other tasks or classes; train with {names}")
        dtype = torch.bfloat16 if job.halved else torch.float32
        teacher.place(job.device, dtype)
        # A plain function, so that the teacher stays out of checkpoints and of training mode.
        self.ask = lambda images: teacher(images.to(dtype))
        self.large = job.pixels_at(max(info.crop.height, info.crop.width))

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        views = self.job.augment.move(self.large[unlabelled.rows])
        # Blends of two faces are new pictures to ask the teacher about, at no cost in labels.
        views = torch.lerp(views, views.roll(1, 0), uniform(views, 0, 0.5) * sometimes(views, 0.5))
        with torch.no_grad():
            targets = self.heads.probabilities(self.ask(views) / TEMPERATURE)
        views = F.interpolate(views, self.network.shape, mode="bilinear")
        logits = self.run(self.job.augment.spoil(views))
        return TEMPERATURE**2 * self.heads.cross_entropy(logits / TEMPERATURE, targets)
