"""The transfer-learning paper's recipe: train a new head, then the top of the backbone too."""

import tempfile

import numpy as np
import torch
from torch import Tensor, nn

from softbio.core.progress import track
from softbio.training.config import Recipe
from softbio.training.engine.batches import Batch
from softbio.training.engine.cuda_graphs import CudaGraphRunner
from softbio.training.engine.job import Job
from softbio.training.methods.base import Method, Stage, constant
from softbio.training.networks.backbones import layers_in_order
from softbio.training.networks.keras_layers import top_modules
from softbio.training.networks.network import Network

HEAD_SHARE = 10 / 50  # of the steps


class _Top(nn.Module):
    """The rest of a network, from the output of its frozen layers."""

    def __init__(self, layers: list[nn.Module], network: Network) -> None:
        super().__init__()
        self.layers, self.network = nn.Sequential(*layers), network

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat(self.network.classify(self.layers(maps)), dim=1).float()


class Transfer(Method):
    recipe = Recipe(
        steps=5000, optimizer="amsgrad", rate=1e-4, augment="none", dropout=0.2, single_logit=True
    )

    def __init__(self, job: Job, network: Network) -> None:
        super().__init__(job, network)
        self.layers = layers_in_order(network.backbone, network.shape)
        self.thawed: list[nn.Module] = []
        self.stored: np.ndarray | None = None

    def stages(self) -> list[Stage]:
        head = max(1, round(self.job.recipe.steps * HEAD_SHARE))
        rest = max(1, self.job.recipe.steps - head)
        return [
            Stage(head, constant, "Training the head"),
            Stage(rest, lambda _: 0.1, "Fine-tuning"),
        ]

    def begin(self, stage: int) -> None:
        self.thawed = top_modules(self.layers, self.job.settings.unfreeze) if stage else []
        self.network.backbone.requires_grad_(False)
        for module in self.thawed:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad_(True)
        if self.job.recipe.augment == "none":  # then the frozen layers' output never changes
            changing = [any(p.requires_grad for p in layer.parameters()) for layer in self.layers]
            frozen = [*changing, True].index(True)
            self._store(frozen)
            self.replay = CudaGraphRunner(_Top(self.layers[frozen:], self.network), self.job.halved)
        else:
            self.replay = CudaGraphRunner(self.network, self.job.halved)

    def train(self, mode: bool = True) -> "Transfer":
        super().train(mode)
        self.network.backbone.eval()  # frozen batch norm keeps its statistics
        for module in self.thawed:
            module.training = mode
        return self

    def logits(self, rows: Tensor) -> Tensor:
        if self.stored is None:
            return super().logits(rows)
        return self.run(torch.from_numpy(self.stored[rows.cpu().numpy()]).to(rows.device))

    def loss(self, labelled: Batch, unlabelled: Batch, step: int) -> Tensor:
        if self.stored is None:
            logits = self.run(self.job.augment(labelled.images))
        else:
            logits = self.logits(labelled.rows)
        return self.heads.cross_entropy(logits, labelled.targets)

    def _store(self, count: int) -> None:
        """Keep the output of the first `count` layers, for the labelled rows, in a sparse file."""
        job, bottom = self.job, nn.Sequential(*self.layers[:count]).eval()
        self.stored = None
        batches = torch.cat([job.labelled, job.calibration]).split(256)
        for rows in track(batches, "Running the frozen layers", len(batches)):
            maps = job.apply(lambda some: bottom(self.network.normalise(job.pixels[some])), rows)
            if self.stored is None:
                with tempfile.TemporaryFile(dir=job.folder) as file:
                    shape = (len(job.paths), *maps.shape[1:])
                    self.stored = np.memmap(file, np.float32, "w+", shape=shape)
            self.stored[rows.cpu().numpy()] = maps.cpu().numpy()
