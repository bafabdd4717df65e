"""The head of `large`, fitted on the calibration faces.

Only on those are the default's answers as good as on new faces. They are few, so the head starts
from SigLIP's features for sentences such as "a 40 year old woman", and is held near them.
"""

import hashlib
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

from recipes.gender_age.faces import Faces
from recipes.gender_age.shipping import age_weights, band_surprise, minimise, with_error_rates
from softbio.core.files import atomic
from softbio.core.tasks import YEARS
from softbio.runtime.large import LargeModel
from softbio.runtime.large_network import (
    MERGED_PER_LAYER,
    SIZE,
    TOWER,
    WIDTH,
    Head,
    Tower,
    as_logits,
)
from softbio.runtime.model import BATCH, METADATA_KEY, Model, Probabilities, run_in_batches
from softbio.training.teachers import prompts

RIDGE = 16  # on the learned directions; the best of 1, 4 and 16 in cross-validation
FOLDS = 10
_PROMPT_SCALE = 100  # about what SigLIP multiplies a cosine by
_OLDNESS = torch.from_numpy(np.log(YEARS + 6) - 3.5).float()  # people guess ages on such a scale


def features_of(faces: np.ndarray, cache: Path) -> Tensor:
    """The tower's features. They are kept, since a face takes most of a second on a CPU."""
    tower, parts = Tower(), []
    for batch in map(np.stack, itertools.batched(faces, BATCH)):
        name = f"{hashlib.sha256(batch.tobytes()).hexdigest()}-{MERGED_PER_LAYER}.npy"
        if not (path := cache / name).exists():
            with atomic(path) as partial, partial.open("wb") as file:
                np.save(file, tower(batch).numpy())
        parts.append(np.load(path))
    return torch.from_numpy(np.concatenate(parts))


class Stack(nn.Module):
    """The few numbers that are fitted, from which the whole head follows."""

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        sentences = _PROMPT_SCALE * prompts.sentences(TOWER).view(2, -1, WIDTH)
        self.mean, self.tents = mean, prompts.spread_over_years().T
        self.prompted = {"gender": sentences.mean(dim=1), "age": self.tents @ sentences.mean(dim=0)}
        self.scales, self.shares = (nn.Parameter(torch.full((2,), 0.5)) for _ in range(2))
        self.directions = nn.Parameter(torch.zeros(2, WIDTH))
        self.gender_bias = nn.Parameter(torch.zeros(2))
        self.age_bias = nn.Parameter(torch.zeros(self.tents.shape[1]))

    def forward(self) -> dict[str, Tensor]:
        """The weights of a `Head`."""
        signs = {"gender": torch.tensor([0.5, -0.5]), "age": _OLDNESS}
        biases = {"gender": self.gender_bias, "age": self.tents @ self.age_bias}
        weights = {}
        for index, task in enumerate(("gender", "age")):
            learned = torch.outer(signs[task], 10 * self.directions[index])
            weights[f"maps.{task}.weight"] = self.scales[index] * self.prompted[task] + learned
            weights[f"maps.{task}.bias"] = biases[task] - learned @ self.mean
            weights[f"shares.{task}"] = self.shares[index]
        return weights

    def penalty(self) -> Tensor:
        return RIDGE * self.directions.square().sum() + self.age_bias.diff().square().sum()


def fit_head(features: Tensor, quick: Probabilities, held: Faces, rows: np.ndarray) -> Head:
    """Learn from the faces of `held` in `rows`."""
    inputs = features[rows], _only(quick, rows)
    head, stack = Head(), Stack(features[rows].mean(dim=0))
    weights = age_weights(held.bands)[rows]

    def loss() -> Tensor:
        logits = torch.func.functional_call(head, stack(), inputs)
        genders = F.cross_entropy(logits["gender"], held.genders[rows], reduction="sum")
        return genders + weights @ band_surprise(logits["age"], held.bands[rows]) + stack.penalty()

    minimise(stack.parameters(), loss)
    head.load_state_dict(stack())
    return head.requires_grad_(False)


def cross_validated(features: Tensor, quick: Probabilities, held: Faces) -> dict[str, Tensor]:
    """The logits of `large` for `held`. A doubtful face gets them from a head that never saw it."""
    logits = {task: as_logits(answers) for task, answers in quick.items()}
    folds, doubtful = np.arange(len(held)) % FOLDS, LargeModel.is_doubtful(quick)
    for fold in range(FOLDS):
        head = fit_head(features, quick, held, np.flatnonzero(folds != fold))
        asked = np.flatnonzero((folds == fold) & doubtful)
        for task, values in head(features[asked], _only(quick, asked)).items():
            logits[task][asked] = values
    return logits


def _only(answers: Probabilities, rows: np.ndarray) -> Probabilities:
    return {task: values[rows] for task, values in answers.items()}


def fit(held: Faces, out: Path) -> None:
    default = Model("default")
    crop = default.info.crop.resized(SIZE)
    faces = np.stack([crop.fit(face) for face in held.pixels.numpy()])
    quick = run_in_batches(default, [default.info.crop.fit(face) for face in faces])
    features = features_of(faces, out / "features")

    logits = cross_validated(features, quick, held)
    training = {"method": "stack", "aligned": False, "images": {"labelled": len(held)}}
    info = replace(default.info, crop=crop, training=training)
    info = with_error_rates(info, logits["gender"], logits["age"], held)
    head = fit_head(features, quick, held, np.arange(len(held)))
    with atomic(out / "large.safetensors") as partial:
        save_file(head.state_dict(), partial, {METADATA_KEY: info.to_json()})
