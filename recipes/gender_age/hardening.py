"""The second step: teach a small model its `Lessons`, on hard views of the faces as well as clear ones.

The lesson for a clear face is also the target for that face masked, tilted or small. The result is
averaged with the start (Wortsman et al., 2022), which has a lower log loss than either on the
calibration faces.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recipes.gender_age import views
from recipes.gender_age.faces import Faces
from recipes.gender_age.lessons import COMPONENTS, Lessons
from recipes.schedule import Schedule
from recipes.soap import Soap
from softbio.core.threads import cores
from softbio.training.engine.small_maps import quick_on_small_maps
from softbio.training.networks.backbones import layers_in_order
from softbio.training.networks.model_file import load_network
from softbio.training.networks.network import Network

BATCH, RATE, WEIGHT_DECAY = 128, 1.2e-3, 0.08
TEMPERATURE = 2.0  # for gender; an age is a broad distribution already
WEIGHTS = {"gender": 1.5 * TEMPERATURE**2, "age": 1.5, "features": 3.0}
FROZEN = 4  # layers; leaving the first alone saves about an eighth of the time
NEW_SHARE = 0.8  # of the average


class Student(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.projection = network, nn.Linear(network.width, COMPONENTS)
        nn.init.zeros_(self.projection.weight)
        frozen = layers_in_order(network.backbone, network.shape)[:FROZEN]
        self.train()
        for layer in frozen:
            layer.requires_grad_(False).eval()

    def forward(self, images: Tensor, lessons: Lessons, indices: Tensor) -> dict[str, Tensor]:
        """The terms of the loss."""
        features = self.network.forward_features(images)
        genders, ages = self.network.classify(features)
        wanted = (F.pad(lessons.odds[indices, None], (0, 1)) / TEMPERATURE).softmax(dim=1)
        errors = (self.projection(features) - lessons.components[indices]).square().mean(dim=1)
        terms = {
            "gender": _divergence(genders / TEMPERATURE, wanted),
            "age": _divergence(ages, lessons.ages[indices]),
            "features": (errors * lessons.asked[indices]).mean(),
        }
        return {name: WEIGHTS[name] * term for name, term in terms.items()}


def harden(start: Path, faces: Faces, lessons: Lessons, saved: Path, steps: int) -> Network:
    network = load_network(start)[0].place(torch.device("cpu"))
    student = Student(network)
    optimizer = Soap(
        {"params": [p], "peak_rate": RATE, "weight_decay": WEIGHT_DECAY * (p.ndim > 1)}
        for p in student.parameters()
    )
    schedule = Schedule(saved, student, optimizer, steps)

    def learn(indices: Tensor) -> dict[str, Tensor]:
        terms = student(_views(faces, indices, network.shape[0]), lessons, indices)
        (torch.stack(list(terms.values())).sum() / 2).backward()
        return terms

    # A thread for each half of the batch is quicker than torch's own threads, on layers so small.
    torch.set_num_threads(max(1, cores() // 2))
    with quick_on_small_maps(network), ThreadPoolExecutor(2) as pool:
        for step in range(schedule.step, steps):
            torch.manual_seed(step)
            indices = lessons.chances.multinomial(BATCH)[torch.randperm(BATCH)]
            terms, _ = pool.map(learn, indices.chunk(2))
            schedule.advance(terms)
    first = load_network(start)[0].state_dict()
    for name, values in network.state_dict().items():
        if values.is_floating_point():
            values.lerp_(first[name], 1 - NEW_SHARE)
    return network.eval()


def _views(faces: Faces, indices: Tensor, side: int) -> Tensor:
    landmarks = faces.landmarks[indices]
    images = views.reframe(views.cover(faces.images(indices), landmarks), landmarks, side)
    images[::2] = views.spoil(images[::2])
    return images


def _divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    return F.kl_div(logits.log_softmax(dim=1), wanted, reduction="batchmean")
