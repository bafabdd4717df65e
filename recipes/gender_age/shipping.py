"""Calibrate each model on the faces that it never learned from, and write its file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F

from recipes.coverings import LANDMARKS
from recipes.gender_age.faces import Faces
from recipes.gender_age.student import Student
from softbio.core.files import atomic
from softbio.core.tasks import AGE, AGE_BANDS, GENDER, YEARS, band_index, years_within
from softbio.counting.ages import age_confusion
from softbio.media.geometry import Crop
from softbio.runtime.info import ModelInfo
from softbio.runtime.large_network import SIZE, age_logits, gender_logits
from softbio.runtime.model import INPUT, METADATA_KEY
from softbio.training.engine.temperature import best_scale
from softbio.training.networks.model_file import Deployed, serialise, to_onnx
from softbio.training.networks.network import Network

# FairFace has few old people, so a model fitted to it doubts that anyone is old. Above the age
# at which its numbers start to fall, this share of that prior is taken out again.
PRIME_AGE, PRIOR_REMOVED = 35, 0.5


@dataclass(frozen=True)
class Calibration:
    gender_scale: Tensor
    age_scale: Tensor
    age_bias: Tensor


def calibrate(genders: Tensor, ages: Tensor, held: Faces) -> Calibration:
    """`genders` and `ages` are a model's logits for the `held` faces."""
    outside = torch.from_numpy(band_index(YEARS, AGE_BANDS)) != held.bands.cpu()[:, None]

    def surprise(scale: Tensor) -> float:
        logs = (scale * ages).log_softmax(dim=1)
        return -logs.masked_fill(outside, -1e4).logsumexp(dim=1).mean().item()

    age_scale = min(torch.linspace(0.5, 1.5, 51), key=surprise)
    prior = (age_scale * ages).softmax(dim=1).mean(dim=0).log()
    age_bias = PRIOR_REMOVED * (prior[PRIME_AGE] - prior) * torch.from_numpy(YEARS > PRIME_AGE)
    gender_scale = best_scale(genders, F.one_hot(held.genders.cpu(), 2).float())
    return Calibration(torch.tensor(gender_scale), age_scale.clone(), age_bias)


def describe(
    genders: Tensor, ages: Tensor, held: Faces, size: int, training: dict[str, Any], **more: Any
) -> ModelInfo:
    """`genders` and `ages` are the calibrated model's probabilities for the `held` faces."""
    truth = held.genders.cpu()
    right = genders.argmax(dim=1) == truth
    rates = {
        name: [int(right[truth == index].sum()), int((truth == index).sum())]
        for index, name in enumerate(GENDER.classes)
    }
    labels = np.array([years_within(AGE_BANDS[band]) for band in held.bands.tolist()])
    confusion = age_confusion(ages.numpy(), labels)
    crop = Crop(size, size, LANDMARKS)
    return ModelInfo(
        (GENDER, AGE), crop, gender_rates=rates, training=training, age_confusion=confusion, **more
    )


def write_large(path: Path, trained: dict[str, Tensor], outputs: Tensor, held: Faces) -> None:
    """`outputs` are the head's, for the `held` faces."""
    genders, ages = gender_logits(outputs), age_logits(outputs)
    fitted = calibrate(genders, ages, held)
    info = describe(
        (fitted.gender_scale * genders).softmax(dim=1),
        (fitted.age_scale * ages + fitted.age_bias).softmax(dim=1),
        held,
        SIZE,
        {"method": "lora", "aligned": False},
    )
    tensors = {name: tensor.cpu() for name, tensor in (trained | asdict(fitted)).items()}
    with atomic(path) as partial:
        save_file(tensors, partial, {METADATA_KEY: info.to_json()})


@torch.no_grad()
def write_student(path: Path, network: Network, student: Student, held: Faces) -> None:
    network = network.cpu()
    images = held.images(slice(None)).cpu()
    images = F.interpolate(images, student.size, mode="bilinear", antialias=True)

    def logits() -> tuple[Tensor, ...]:
        return network.heads.split(torch.cat([network(batch) for batch in images.split(64)]))

    fitted = calibrate(*logits(), held)
    for linear, scale in zip(network.linears, (fitted.gender_scale, fitted.age_scale), strict=True):
        linear.weight.mul_(scale)
        linear.bias.mul_(scale)
    network.linears[1].bias.add_(fitted.age_bias)
    training = {"method": "mimic", "architecture": asdict(network.architecture), "aligned": False}
    genders, ages = (part.softmax(dim=1) for part in logits())
    info = describe(genders, ages, held, student.size, training, small_size=student.small_size)
    free = {0: "faces", 1: "height", 2: "width"} if student.small_size else {0: "faces"}
    example = torch.zeros(2, student.size, student.size, 3, dtype=torch.uint8)
    model = to_onnx(Deployed(network), example, INPUT, ["gender", "age"], free)
    for output in model.graph.output:
        output.type.tensor_type.shape.dim[0].dim_param = "faces"
    with atomic(path) as partial:
        partial.write_bytes(serialise(model, info))
