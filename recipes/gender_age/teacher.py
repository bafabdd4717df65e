"""Fit `large`: low-rank adapters (LoRA) in the tower's upper layers, and the head."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from recipes.gender_age import views
from recipes.gender_age.faces import Faces
from recipes.schedule import DEVICE, Schedule, adamw, autocast
from softbio.core.tasks import AGE_BANDS, YEARS, band_index
from softbio.runtime.large_network import SIZE, LargeNetwork, age_logits, gender_logits, load_tower

RANK = 6
FROZEN_LAYERS = 8  # of 24; leaving the first alone saves a third of the backward pass
PASSES = 1.5
ADAPTER_RATE, HEAD_RATE = 6e-4, 6e-4


class Adapter(nn.Module):
    """Adds the product of two thin matrices to a weight."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        targets, sources = weight.shape
        self.down = nn.Parameter(torch.randn(RANK, sources) / sources**0.5)
        self.up = nn.Parameter(torch.zeros(targets, RANK))

    def forward(self, weight: Tensor) -> Tensor:
        with torch.autocast(weight.device.type, enabled=False):
            return torch.addmm(weight, self.up, self.down)


def fit(
    tower: Path, faces: Faces, saved: Path, batch: int
) -> tuple[LargeNetwork, dict[str, Tensor]]:
    """The trained network, and the tensors that `LargeNetwork.load_trained` makes it again from."""
    torch.manual_seed(0)
    body = load_tower(tower)
    network, adapters = LargeNetwork(body), nn.ModuleDict()
    frozen = set(body.encoder.layers[:FROZEN_LAYERS].modules())
    for name, layer in list(body.named_modules()):
        if type(layer) is nn.Linear and layer not in frozen:
            adapters[name.replace(".", "/")] = adapter = Adapter(layer.weight)
            parametrize.register_parametrization(layer, "weight", adapter)
    nn.init.zeros_(network.head[1].weight)
    network.to(DEVICE)
    optimizer = adamw({adapters: ADAPTER_RATE, network.head: HEAD_RATE}, 0.05)
    order = torch.cat([torch.randperm(len(faces)) for _ in range(int(PASSES) + 1)]).to(DEVICE)
    steps = round(PASSES * len(faces) / batch)
    schedule = Schedule(saved, nn.ModuleList([adapters, network.head]), optimizer, steps)
    band_of_year = torch.from_numpy(np.asarray(band_index(YEARS, AGE_BANDS))).to(DEVICE)
    while schedule.progress < 1:
        indices = order[schedule.step * batch :][:batch]
        landmarks = faces.landmarks[indices]
        images = views.cover(faces.images(indices), landmarks, views.COVERED / 2)
        images = views.reframe(images, landmarks, SIZE, roughness=0.4)
        images[::2] = views.spoil(images[::2], tiny_share=0.15)
        with autocast():
            outputs = network(images)
        ages = age_logits(outputs).log_softmax(dim=1)
        outside = band_of_year != faces.bands[indices, None]
        terms = {
            "gender": 2 * F.cross_entropy(gender_logits(outputs), faces.genders[indices]),
            "age": -ages.masked_fill(outside, -1e4).logsumexp(dim=1).mean(),
        }
        schedule.update(terms, clip=2.0)
    for layer in list(body.modules()):
        if parametrize.is_parametrized(layer):
            parametrize.remove_parametrizations(layer, "weight")
    trained = {f"head.{name}": tensor for name, tensor in network.head.state_dict().items()}
    for name, tensor in adapters.state_dict().items():
        trained["tower." + name.replace("/", ".")] = tensor.half()
    return network.eval(), trained
