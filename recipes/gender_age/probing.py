"""A linear map from SigLIP's features to gender and age, fitted on some of the labelled faces.

It starts from SigLIP's features for sentences such as "a 40 year old woman", and is held near them.
"""

import hashlib
import itertools
import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recipes.gender_age.faces import labels_of
from recipes.gender_age.shipping import band_surprise, minimise
from softbio.core.files import write_json
from softbio.core.progress import track
from softbio.core.tasks import YEARS
from softbio.data.samples import Sample
from softbio.data.store import Store
from softbio.media.images import load_image
from softbio.runtime.large_network import MERGED_PER_LAYER, REVISION, SIZE, TOWER, WIDTH, Tower
from softbio.runtime.model import BATCH, Model, Probabilities, run_in_batches
from softbio.training.teachers import prompts

FACES = 13_000  # each takes most of a second on a CPU
RARITY = 0.35  # a band is drawn in proportion to its size to the power of 1 less this
DOUBT = 20  # a face whose gender is a toss-up is drawn 1 + DOUBT / 2 times as often as a clear one
RIDGES = {"gender": 16, "age": 8}  # on the learned directions; chosen on the calibration faces
_PROMPT_SCALE = 100  # about what SigLIP multiplies a cosine by
_OLDNESS = torch.from_numpy(np.log(YEARS + 6) - 3.5).float()  # people guess ages on such a scale
_PEAKS = torch.linspace(_OLDNESS[1], _OLDNESS[85], 8)[:, None]
_BUMPS = (-(((_OLDNESS - _PEAKS) / (_PEAKS[1] - _PEAKS[0])) ** 2) / 2).exp()
# Each learned direction adds one of these curves to a task's logits. For age, the first makes a face
# older, and each other one draws it toward one stage of life.
_CURVES = {
    "gender": torch.tensor([[0.5, -0.5]]),
    "age": torch.cat([_OLDNESS[None], _BUMPS]),
}


def informative(quick: Probabilities, bands: np.ndarray) -> np.ndarray:
    """Draw the faces to learn from, given the default model's answers for all of them."""
    chances = (1 + DOUBT * quick["gender"].min(axis=1)) * np.bincount(bands)[bands] ** -RARITY
    return np.argsort(np.random.default_rng(0).exponential(size=len(bands)) / chances)[:FACES]


def ask(labelled: list[Sample], out: Path, count: int = FACES) -> tuple[Tensor, Tensor]:
    """Which of the faces the tower is asked about, and their features. The draw is kept in `out`."""
    default = Model("default")
    crop = default.info.crop
    if not (path := out / "asked.json").exists():
        quick = run_in_batches(default, [crop.fit(load_image(sample.path)) for sample in labelled])
        write_json(path, informative(quick, labels_of(labelled)[1].numpy()).tolist())
    rows = json.loads(path.read_text())[:count]
    faces = np.stack([crop.resized(SIZE).fit(load_image(labelled[row].path)) for row in rows])
    # Merged tokens give twice the faces in the same time, and nearly the same features.
    return torch.tensor(rows), features_of(faces, unmerged=np.zeros(len(faces), bool))


def cache_key(face: np.ndarray, unmerged: bool) -> bytes:
    merged = 0 if unmerged else MERGED_PER_LAYER
    return hashlib.sha256(face.tobytes() + f"{REVISION} {merged}".encode()).digest()


def features_of(faces: np.ndarray, unmerged: np.ndarray) -> Tensor:
    """The tower's features. They are kept in softbio's cache, so a stopped run loses none."""
    store = Store("large-features")
    keys = list(map(cache_key, faces, unmerged, strict=True))
    if missing := [index for index, value in enumerate(store.get(keys)) if not value]:
        tower = Tower()
        for batch in itertools.batched(track(missing, "Features", len(missing)), BATCH):
            rows = list(batch)
            features = tower(faces[rows], unmerged[rows]).numpy()
            store.put((keys[row], part.tobytes()) for row, part in zip(rows, features, strict=True))
    return torch.from_numpy(np.stack([np.frombuffer(v, np.float32) for v in store.get(keys)]))


class Probe(nn.Module):
    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        sentences = _PROMPT_SCALE * prompts.sentences(TOWER).view(2, -1, WIDTH)
        self.mean, tents = mean, prompts.spread_over_years().T
        self.prompted = {"gender": sentences.mean(dim=1), "age": tents @ sentences.mean(dim=0)}
        self.scales = nn.ParameterDict({task: torch.tensor(0.5) for task in _CURVES})
        self.directions = nn.ParameterDict(
            {task: torch.zeros(len(curves), WIDTH) for task, curves in _CURVES.items()}
        )
        self.biases = Biases()

    def map(self, task: str) -> tuple[Tensor, Tensor]:
        """The weight and bias from features to a task's logits."""
        learned = 10 * _CURVES[task].T @ self.directions[task]
        weight = self.scales[task] * self.prompted[task] + learned
        return weight, self.biases(task) - weight @ self.mean

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {task: F.linear(features, *self.map(task)) for task in _CURVES}


class Biases(nn.Module):
    """For each gender, and a smooth one for each year."""

    def __init__(self) -> None:
        super().__init__()
        self.tents = prompts.spread_over_years().T
        self.gender = nn.Parameter(torch.zeros(2))
        self.age = nn.Parameter(torch.zeros(self.tents.shape[1]))

    def forward(self, task: str) -> Tensor:
        return self.gender if task == "gender" else self.tents @ self.age

    def roughness(self) -> Tensor:
        return self.age.diff().square().sum()


def fit(features: Tensor, genders: Tensor, bands: Tensor) -> Probe:
    probe = Probe(features.mean(dim=0))

    def loss() -> Tensor:
        logits = probe(features)
        surprise = F.cross_entropy(logits["gender"], genders, reduction="sum")
        surprise = surprise + band_surprise(logits["age"], bands).sum()
        penalty = sum(RIDGES[task] * probe.directions[task].square().sum() for task in RIDGES)
        return surprise + penalty + probe.biases.roughness()

    minimise(probe.parameters(), loss)
    return probe.requires_grad_(False)
