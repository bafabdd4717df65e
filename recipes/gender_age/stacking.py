"""The head of `large`: the probe's logits, plus a share of the default model's.

The shares are fitted on the calibration faces. Only on those are both as good as on new faces.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

from recipes.gender_age import probing
from recipes.gender_age.faces import Faces, labels_of
from recipes.gender_age.probing import Biases, Probe
from recipes.gender_age.shipping import (
    age_prior,
    age_weights,
    band_surprise,
    minimise,
    with_error_rates,
)
from softbio.core.files import atomic
from softbio.data.samples import Sample
from softbio.runtime.large import LargeModel, gender_in_doubt
from softbio.runtime.large_network import SIZE, Head, as_logits
from softbio.runtime.model import METADATA_KEY, Model, Probabilities, run_in_batches


class Stack(nn.Module):
    """The few numbers that are fitted, from which the whole head follows."""

    def __init__(self, probe: Probe) -> None:
        super().__init__()
        self.maps = {task: probe.map(task) for task in ("gender", "age")}
        self.scales, self.shares = (nn.Parameter(torch.full((2,), 0.5)) for _ in range(2))
        self.biases = Biases()

    def forward(self) -> dict[str, Tensor]:
        """The weights of a `Head`."""
        weights = {}
        for index, (task, (weight, bias)) in enumerate(self.maps.items()):
            weights[f"maps.{task}.weight"] = self.scales[index] * weight
            weights[f"maps.{task}.bias"] = self.scales[index] * bias + self.biases(task)
            weights[f"shares.{task}"] = self.shares[index]
        return weights


def fit_head(probe: Probe, features: Tensor, quick: Probabilities, held: Faces) -> Head:
    head, stack, weights = Head(), Stack(probe), age_weights(held.bands)

    def loss() -> Tensor:
        logits = torch.func.functional_call(head, stack(), (features, quick))
        genders = F.cross_entropy(logits["gender"], held.genders, reduction="sum")
        ages = weights @ band_surprise(logits["age"], held.bands)
        return genders + ages + stack.biases.roughness()

    minimise(stack.parameters(), loss)
    head.load_state_dict(stack())
    return head.requires_grad_(False)


def fit(labelled: list[Sample], held: Faces, out: Path) -> None:
    default = Model("default")
    rows, asked_features = probing.ask(labelled, out)
    genders, bands = labels_of(labelled)
    probe = probing.fit(asked_features, genders[rows], bands[rows])
    crop = default.info.crop.resized(SIZE)
    faces = np.stack([crop.fit(face) for face in held.pixels.numpy()])
    quick = run_in_batches(default, [default.info.crop.fit(face) for face in held.pixels.numpy()])
    features = probing.features_of(faces, gender_in_doubt(quick))
    head = fit_head(probe, features, quick, held)

    asked = torch.from_numpy(LargeModel.is_doubtful(quick))[:, None]
    logits = {t: z.where(asked, as_logits(quick[t])) for t, z in head(features, quick).items()}
    answers = {task: z.softmax(dim=1).numpy() for task, z in logits.items()}
    images = {"labelled": probing.FACES, "calibration": len(held)}
    training = {"method": "stack", "aligned": False, "images": images}
    info = replace(default.info, crop=crop, training=training, age_prior=age_prior(answers))
    info = with_error_rates(info, logits["gender"], logits["age"], held)
    with atomic(out / "large.safetensors") as partial:
        save_file(head.state_dict(), partial, {METADATA_KEY: info.to_json()})
