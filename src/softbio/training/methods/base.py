"""What the loop asks of a method."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from softbio.runs.metrics import TeacherEvidence
from softbio.training.augment.policies import find_augmentation
from softbio.training.config import Hyperparameters, Recipe
from softbio.training.engine.batches import Batch
from softbio.training.engine.cuda_graphs import CudaGraphRunner
from softbio.training.engine.job import Job
from softbio.training.engine.schedules import SCHEDULES, Schedule, cosine
from softbio.training.networks.network import Network


@dataclass(frozen=True)
class Stage:
    """A stretch of training with its own optimiser."""

    steps: int
    schedule: Schedule = cosine
    name: str = "Training"


@dataclass(frozen=True)
class Loss:
    """One step's objective. Everything in it goes into the run's log by name."""

    terms: dict[str, Tensor]  # each with its weight applied
    rates: dict[str, Tensor] = field(default_factory=dict)  # to watch, such as the mask rate

    @property
    def total(self) -> Tensor:
        return torch.stack(list(self.terms.values())).sum()


class Method(nn.Module):
    """Turns a labelled and an unlabelled batch into a loss. Its buffers are checkpointed."""

    default_hyperparameters: ClassVar[Hyperparameters] = Hyperparameters()
    default_recipe: ClassVar[Recipe] = Recipe()
    scratch_recipe: ClassVar[Recipe | None] = None  # for a backbone with random weights
    preferred_recipe: ClassVar[Recipe | None] = None  # when the choice of backbone is left to it
    needs_labels: ClassVar[bool] = True

    def __init__(self, network: Network, recipe: Recipe, hyperparameters: Hyperparameters) -> None:
        super().__init__()
        self.network = network
        self.heads = network.heads
        self.recipe = recipe
        self.hyperparameters = hyperparameters
        policy = find_augmentation(recipe.augment)
        self.augment = replace(policy, geometric=lambda x: policy.geometric(network.frame(x)))
        self.runner = CudaGraphRunner(network, use_bf16=False)

    def prepare(self, job: Job) -> None:
        """Do the slow work that comes before the first step, such as loading a teacher."""
        self.job = job
        self.runner = CudaGraphRunner(self.network, job.hardware.use_bf16)

    def stages(self) -> list[Stage]:
        return [Stage(self.recipe.steps, SCHEDULES[self.recipe.schedule])]

    def begin(self, stage: int) -> None:
        """Prepare for a stage. When resuming, the checkpoint is loaded after this."""

    def pool_weights(self) -> Tensor | None:
        """How often to draw each image of the pool in this stage; None for evenly."""
        return None

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Loss:
        """`step` counts from the start of the stage."""
        raise NotImplementedError

    def evidence(self) -> TeacherEvidence | None:
        """What the method's teachers found, for `metrics.json`."""
        return None

    def forward(self, images: Tensor) -> Tensor:
        """The network's logits. A step may run it once with gradients, and often without."""
        return self.runner(images, self.training)

    def logits(self, indices: Tensor) -> Tensor:
        """The network's logits for stored images, as it will see them once deployed."""
        return self(self.network.centre(self.job.data.pixels[indices]))
