"""What the loop asks of a method."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor, nn

from softbio.training.config import Recipe
from softbio.training.engine.batches import Batch
from softbio.training.engine.cuda_graphs import CudaGraphRunner
from softbio.training.engine.job import Job
from softbio.training.networks.network import Network

WARM_UP = 0.05


def constant(progress: float) -> float:
    return 1


def cosine(progress: float) -> float:
    return min(progress / WARM_UP, 0.5 + 0.5 * math.cos(math.pi * progress))


@dataclass(frozen=True)
class Stage:
    """A stretch of training with its own optimiser."""

    steps: int
    schedule: Callable[[float], float] = cosine  # share of the stage done -> share of the rate
    name: str = "Training"


class Method(nn.Module):
    """Turns a labelled and an unlabelled batch into a loss. Its buffers are checkpointed."""

    recipe: ClassVar[Recipe] = Recipe()
    from_scratch: ClassVar[Recipe | None] = None  # for a backbone with random weights
    preferred: ClassVar[Recipe | None] = None  # for when the choice of backbone is left to it
    needs_labels: ClassVar[bool] = True

    def __init__(self, job: Job, network: Network) -> None:
        super().__init__()
        self.job = job
        self.network = network
        self.heads = network.heads
        self.replay = CudaGraphRunner(network, job.halved)

    def stages(self) -> list[Stage]:
        published = self.job.recipe.augment == "paper"  # whose protocol keeps the rate fixed
        return [Stage(self.job.recipe.steps, constant if published else cosine)]

    def begin(self, stage: int) -> None:
        """Prepare for a stage. When resuming, the checkpoint is loaded after this."""

    def pool_weights(self) -> Tensor | None:
        """How often to draw each row of the pool in this stage; None for evenly."""
        return None

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        raise NotImplementedError

    def run(self, images: Tensor) -> Tensor:
        """The network's logits. A step may run it once with gradients, and often without."""
        return self.replay(images, self.training)

    def logits(self, rows: Tensor) -> Tensor:
        """The network's logits for stored images, as it will see them once deployed."""
        return self.run(self.network.centre(self.job.pixels[rows]))
