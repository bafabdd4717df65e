"""The transfer-learning paper's recipe: train a new head, then the top of the backbone too."""

import itertools
import tempfile
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from softbio.core.progress import track
from softbio.training.config import Recipe
from softbio.training.engine.batches import Batch
from softbio.training.engine.cuda_graphs import CudaGraphRunner
from softbio.training.engine.job import Job
from softbio.training.engine.schedules import constant
from softbio.training.methods.base import Loss, Method, Stage
from softbio.training.networks.backbones import layers_in_order
from softbio.training.networks.keras_layers import top_modules
from softbio.training.networks.network import Network

HEAD_SHARE = 10 / 50  # of the steps: the paper's 10 epochs of 50
FINE_TUNING_RATE = 0.1  # of the head's, as in the paper


class _Top(nn.Module):
    """The rest of a network, from the output of its frozen layers."""

    def __init__(self, layers: list[nn.Module], network: Network) -> None:
        super().__init__()
        self.layers, self.network = nn.Sequential(*layers), network

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat(self.network.classify(self.layers(maps)), dim=1).float()


class Transfer(Method):
    default_recipe = Recipe(
        steps=5000,
        optimizer="amsgrad",
        learning_rate=1e-4,
        augment="none",
        dropout=0.2,
        single_logit=True,
    )
    thawed: Sequence[nn.Module] = ()
    stored: np.ndarray | None = None  # the frozen layers' output, by index

    def prepare(self, job: Job) -> None:
        super().prepare(job)
        self.layers = layers_in_order(self.network.backbone, self.network.shape)

    def stages(self) -> list[Stage]:
        head = max(1, round(self.recipe.steps * HEAD_SHARE))
        rest = max(1, self.recipe.steps - head)
        return [
            Stage(head, constant, "Training the head"),
            Stage(rest, lambda _: FINE_TUNING_RATE, "Fine-tuning"),
        ]

    def begin(self, stage: int) -> None:
        self.thawed = top_modules(self.layers, self.job.config.settings.unfreeze) if stage else []
        self.network.backbone.requires_grad_(False)
        for module in self.thawed:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(True)
        trained: nn.Module = self.network
        if self.recipe.augment == "none":  # then the frozen layers' output never changes
            frozen = list(itertools.takewhile(_is_frozen, self.layers))
            self._store(frozen)
            trained = _Top(self.layers[len(frozen) :], self.network)
        self.runner = CudaGraphRunner(trained, self.job.hardware.use_bf16)

    def train(self, mode: bool = True) -> Transfer:
        super().train(mode)
        self.network.backbone.eval()  # frozen batch norm keeps its statistics
        for module in self.thawed:
            module.training = mode
        return self

    def logits(self, indices: Tensor) -> Tensor:
        if self.stored is None:
            return super().logits(indices)
        return self(torch.from_numpy(self.stored[indices.cpu().numpy()]).to(indices.device))

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Loss:
        if self.stored is None:
            logits = self(self.augment(labelled.images))
        else:
            logits = self.logits(labelled.indices)
        return Loss({"supervised": self.heads.cross_entropy(logits, labelled.targets)})

    def _store(self, frozen: list[nn.Module]) -> None:
        """Keep the output of the `frozen` layers, for the labelled images, in a sparse file."""
        data, bottom = self.job.data, nn.Sequential(*frozen).eval()

        def run_bottom(indices: Tensor) -> Tensor:
            return bottom(self.network.normalise(self.network.centre(data.pixels[indices])))

        self.stored = None
        batches = torch.cat([data.labelled, data.calibration]).split(256)
        for indices in track(batches, "Running the frozen layers", len(batches)):
            maps = self.job.in_batches(run_bottom, indices)
            if self.stored is None:
                with tempfile.TemporaryFile(dir=self.job.run.path) as file:
                    shape = (len(data.paths), *maps.shape[1:])
                    self.stored = np.memmap(file, np.float32, "w+", shape=shape)
            self.stored[indices.cpu().numpy()] = maps.cpu().numpy()


def _is_frozen(layer: nn.Module) -> bool:
    return not any(parameter.requires_grad for parameter in layer.parameters())
