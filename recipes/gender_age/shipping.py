"""Calibrate a model on the faces that it never learned from, and write its file."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recipes.gender_age.faces import Faces
from softbio.core.files import atomic
from softbio.core.tasks import AGE_BANDS, YEARS, band_index, years_within
from softbio.counting.ages import age_confusion
from softbio.runtime.info import ModelInfo
from softbio.runtime.model import Model, Probabilities, run_in_batches, serialise
from softbio.training.engine.temperature import best_scale
from softbio.training.networks.heads import gender_rates
from softbio.training.networks.model_file import write_model
from softbio.training.networks.network import Network
from softbio.training.teachers.prompts import spread_over_years

# FairFace has few old faces, and a model that follows it takes the old for younger. So its ages are
# calibrated as if each older band were as common as this one, which is nearer to real crowds.
_FIFTIES = AGE_BANDS.index((50, 59))
_BAND_MIDDLES = (1, 6, 15, 25, 35, 45, 55, 65, 78)


def age_weights(bands: Tensor) -> Tensor:
    """How much each face counts when ages are calibrated."""
    counts = bands.bincount()
    return torch.where(bands > _FIFTIES, counts[_FIFTIES] / counts[bands], 1)


def minimise(parameters: Iterable[Tensor], loss: Callable[[], Tensor]) -> None:
    optimizer = torch.optim.LBFGS(parameters, max_iter=150, line_search_fn="strong_wolfe")

    def with_gradients() -> Tensor:
        optimizer.zero_grad()
        (total := loss()).backward()
        return total

    optimizer.step(with_gradients)


def age_calibration(logits: Tensor, bands: Tensor) -> tuple[Tensor, Tensor]:
    """A scale for the logits, and a smooth shift for each year."""
    spread, weights = spread_over_years(_BAND_MIDDLES), age_weights(bands)
    scale, shifts = nn.Parameter(torch.ones(())), nn.Parameter(torch.zeros(len(AGE_BANDS)))

    def loss() -> Tensor:
        surprise = band_surprise(scale * logits + shifts @ spread, bands)
        return weights @ surprise + shifts.diff().square().sum()

    minimise([scale, shifts], loss)
    return scale.detach(), shifts.detach() @ spread


def band_surprise(age_logits: Tensor, bands: Tensor) -> Tensor:
    """For each face, minus the log of the probability that its labelled band gets."""
    outside = torch.from_numpy(band_index(YEARS, AGE_BANDS)) != bands[:, None]
    return -age_logits.log_softmax(dim=1).masked_fill(outside, -1e4).logsumexp(dim=1)


def with_error_rates(info: ModelInfo, genders: Tensor, ages: Tensor, held: Faces) -> ModelInfo:
    """`genders` and `ages` are the calibrated model's logits for the `held` faces."""
    rates = gender_rates(genders, F.one_hot(held.genders, 2))
    labels = np.array([years_within(AGE_BANDS[band]) for band in held.bands.tolist()])
    confusion = age_confusion(ages.softmax(dim=1).numpy(), labels)
    return replace(info, gender_rates=rates, age_confusion=confusion)


@torch.no_grad()
def write_small(path: Path, network: Network, info: ModelInfo, held: Faces) -> None:
    pixels = np.stack([info.crop.fit(face) for face in held.pixels.numpy()])
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    genders, ages = network.heads.split(torch.cat([network(batch) for batch in images.split(32)]))
    gender_scale = best_scale(genders, F.one_hot(held.genders, 2).float())
    age_scale, age_shifts = age_calibration(ages, held.bands)
    for linear, scale in zip(network.linears, (gender_scale, age_scale), strict=True):
        linear.weight.mul_(scale)
        linear.bias.mul_(scale)
    network.linears[1].bias.add_(age_shifts)
    info = with_error_rates(info, gender_scale * genders, age_scale * ages + age_shifts, held)
    write_model(path, network, info, pixels[:32])


def age_prior(answers: Probabilities) -> list[list[float]]:
    """`ModelInfo.age_prior`, from a model's answers for the calibration faces."""
    sums = answers["gender"].T.astype(float) @ answers["age"]
    return (sums / sums.sum(axis=1, keepdims=True)).round(5).tolist()


def bundle(source: Path, target: Path, held: Faces) -> None:
    """Copy a small model, adding to its description what only the bundled ones say."""
    model = Model(source)
    answers = run_in_batches(model, [model.info.crop.fit(face) for face in held.pixels.numpy()])
    info = replace(model.info, recuts=True, age_prior=age_prior(answers))
    with atomic(target) as partial:
        partial.write_bytes(serialise(onnx.load(model.path), info))
