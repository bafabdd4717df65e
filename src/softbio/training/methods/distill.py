"""The default: frozen pretrained teachers label the whole pool, and a small student learns it."""

from torch import Tensor

from softbio.training.batches import Batch
from softbio.training.job import Job
from softbio.training.methods.base import Method
from softbio.training.network import Network
from softbio.training.settings import Recipe
from softbio.training.teacher.lesson import prepare_lesson


class Distill(Method):
    recipe = Recipe(
        steps=1500, batch=128, labelled=0, unlabelled=1, rate=1e-3, weight_decay=0.05, clip=5.0
    )
    needs_labels = False

    def __init__(self, job: Job, network: Network) -> None:
        super().__init__(job, network)
        lesson = prepare_lesson(job, network)
        self.targets, self.weights = lesson.targets.to(job.device), lesson.weights.to(job.device)
        job.findings["teacher"] = lesson.evidence

    def pool_weights(self) -> Tensor:
        return self.weights[self.job.pool]

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        logits = self.run(self.job.augment(unlabelled.images))
        return self.heads.cross_entropy(logits, self.targets[unlabelled.rows])
