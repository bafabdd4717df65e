"""The second step: teach a small model to answer for a hard view as it does for the clear one.

Its own answer for each clear face, moved toward the face's labels, is the target for that face
masked, tilted, loosely boxed or small. That costs a little on clear faces, so the result is averaged
with the start (Wortsman et al., 2022), which on the calibration faces is better than either.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset

from recipes.gender_age import views
from recipes.gender_age.faces import Faces
from recipes.schedule import Schedule
from recipes.soap import Soap
from softbio.core.tasks import AGE_BANDS, YEARS, band_index, years_within
from softbio.runtime.model import Model
from softbio.training.networks.model_file import load_network
from softbio.training.networks.network import Network

BATCH, RATE, WEIGHT_DECAY = 96, 1.2e-3, 0.05
TEMPERATURE = 2.0  # for gender; an age is a broad distribution already
GENDER_EVIDENCE = 1.5  # the log odds that a label adds
AGE_LABEL_SHARE = 0.4  # of an age's target
RARITY = 0.4  # a band is shown in proportion to its size to the power of 1 less this
SMALL_EVERY, SMALL_SIZE = 4, 64  # one step in so many is at this size, in half the time
SETTLED = 0.85  # of the run; after it, batch norm's statistics are fixed, the same for both sizes
NEW_SHARE = 0.4  # of the average


class Lessons(Dataset):
    """Item n is the whole batch of step n: pictures, and the log odds of female and the ages for them."""

    def __init__(self, start: Model, faces: Faces) -> None:
        self.faces, self.size = faces, start.info.crop.width
        odds, ages = _own_answers(start, faces)
        self.odds = odds + GENDER_EVIDENCE * (1 - 2 * faces.genders)
        self.ages = torch.lerp(ages, _within_band(ages, faces.bands), AGE_LABEL_SHARE)
        doubt = 1 + (-odds.abs() / 3).exp()
        self.chances = faces.bands.bincount()[faces.bands] ** -RARITY * doubt

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        torch.manual_seed(step)
        indices = self.chances.multinomial(BATCH)
        indices = indices[torch.randperm(BATCH)]
        landmarks = self.faces.landmarks[indices]
        images = views.cover(self.faces.images(indices), landmarks)
        images = views.reframe(images, landmarks, self.size)
        if step % SMALL_EVERY == 0:
            images = F.interpolate(images, SMALL_SIZE, mode="bilinear", antialias=True)
        return views.spoil(images), self.odds[indices], self.ages[indices]


def _own_answers(model: Model, faces: Faces) -> tuple[Tensor, Tensor]:
    """The mean for each face and its mirror image."""
    odds, ages = [], []
    for pixels in faces.pixels.split(4):
        fitted = np.stack([model.info.crop.fit(face) for face in pixels.numpy()])
        answers = model(np.concatenate([fitted, fitted[:, :, ::-1]]))
        logs = np.log(answers["gender"] + 1e-9)
        odds.append((logs[:, 0] - logs[:, 1]).reshape(2, -1).mean(axis=0))
        ages.append(answers["age"].reshape(2, len(fitted), -1).mean(axis=0))
    return torch.from_numpy(np.concatenate(odds)), torch.from_numpy(np.concatenate(ages))


def _within_band(ages: Tensor, bands: Tensor) -> Tensor:
    """Each distribution, given its label. For "70+", the older a face looks, the older it is put."""
    inside = torch.from_numpy(band_index(YEARS, AGE_BANDS)) == bands[:, None]
    given = (ages + 1e-7) * inside
    oldest = bands == len(AGE_BANDS) - 1
    ranks = (ages[oldest] @ torch.from_numpy(YEARS).float()).argsort().argsort()
    below = torch.from_numpy(years_within(AGE_BANDS[-1])).cumsum(dim=0)
    years = torch.searchsorted(below, (ranks + 0.5) / len(ranks))
    given[oldest] = (-(((torch.from_numpy(YEARS) - years[:, None]) / 6) ** 2) / 2).exp()
    return F.normalize(given, p=1, dim=1)


def harden(start: Path, faces: Faces, saved: Path, steps: int) -> Network:
    lessons = Lessons(Model(start), faces)
    network = load_network(start)[0].place(torch.device("cpu"))
    optimizer = Soap(
        {"params": [p], "peak_rate": RATE, "weight_decay": WEIGHT_DECAY * (p.ndim > 1)}
        for p in network.parameters()
    )
    schedule = Schedule(saved, network, optimizer, steps)
    loader = DataLoader(
        lessons,
        batch_size=None,
        sampler=range(schedule.step, steps),
        num_workers=1,
        multiprocessing_context="fork",
    )
    for images, odds, ages in loader:
        network.train(schedule.progress < SETTLED)
        gender_logits, age_logits = network.classify(network.forward_features(images))
        genders = (F.pad(odds[:, None], (0, 1)) / TEMPERATURE).softmax(dim=1)
        terms = {
            "gender": 1.5 * TEMPERATURE**2 * _divergence(gender_logits / TEMPERATURE, genders),
            "age": _divergence(age_logits, ages),
        }
        schedule.update(terms)
    first = load_network(start)[0].state_dict()
    for name, values in network.state_dict().items():
        if values.is_floating_point():
            values.lerp_(first[name], 1 - NEW_SHARE)
    return network.eval()


def _divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    return F.kl_div(logits.log_softmax(dim=1), wanted, reduction="batchmean")
