"""Teach a small network the teacher's answers and features, on spoiled views of its pictures."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

from recipes.gender_age import lessons as teaching
from recipes.gender_age import views
from recipes.gender_age.faces import Faces
from recipes.schedule import DEVICE, Schedule, adamw, autocast
from softbio.core.tasks import AGE, GENDER
from softbio.runtime.large_network import age_logits, gender_logits
from softbio.training.networks.network import Architecture, Network

TEMPERATURE = 2.0  # for gender; an age is a broad distribution already
UNBLENDED = 0.35  # of each batch
SETTLED = 0.9  # of the run; after it, batch norm's statistics are fixed, the same for both sizes


@dataclass(frozen=True)
class Student:
    backbone: str
    size: int
    small_size: int | None  # a second input size, for faces with few pixels
    steps: int
    rate: float


def fit(
    student: Student,
    faces: Faces,
    lessons: teaching.Lessons,
    saved: Path,
    batch: int,
    minutes: float,
) -> Network:
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    shape = (student.size, student.size)
    network = Network(Architecture(student.backbone), (GENDER, AGE), shape, pretrained=True)
    projection = nn.Linear(network.width, teaching.FEATURES)
    trained = nn.ModuleList([network.place(DEVICE), projection.to(DEVICE)])
    optimizer = adamw({trained: student.rate}, 0.05)
    schedule = Schedule(saved, trained, optimizer, student.steps, minutes)
    weights, plain = teaching.weights(faces, lessons["outputs"].float()), round(UNBLENDED * batch)
    ends = weights.cumsum(dim=0) / weights.sum()
    torch.manual_seed(schedule.step)
    while schedule.progress < 1:
        trained.train(schedule.progress < SETTLED)
        indices = torch.randint(len(faces), len(lessons["pairs"]), (batch,), device=DEVICE)
        indices[:plain] = torch.searchsorted(ends, torch.rand(plain, device=DEVICE))
        indices = indices[torch.randperm(batch, device=DEVICE)]
        pairs = lessons["pairs"][indices]
        landmarks = faces.landmarks[pairs[:, 0]]
        # The teacher saw the face bare, so the student learns to see past what covers it.
        images = views.cover(teaching.blend(faces, pairs, lessons["ramps"][indices]), landmarks)
        images = views.reframe(images, landmarks, 96)
        size = student.small_size if student.small_size and schedule.step % 4 == 3 else student.size
        if size < 96:
            images = F.interpolate(images, size, mode="bilinear", antialias=True)
        images = views.spoil(images, tiny_share=0.5 if size == student.small_size else 0)
        with autocast():
            features = network.forward_features(images).float()
        genders, ages = network.classify(features)
        outputs = lessons["outputs"][indices].float()
        wanted = (gender_logits(outputs) / TEMPERATURE).softmax(dim=1)
        terms = {
            "gender": 1.5 * TEMPERATURE**2 * _divergence(genders / TEMPERATURE, wanted),
            "age": _divergence(ages, age_logits(outputs).softmax(dim=1)),
            "features": F.mse_loss(projection(features), lessons["features"][indices].float()),
        }
        schedule.update(terms)
    return network.eval()


def _divergence(logits: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    return F.kl_div(logits.log_softmax(dim=1), wanted, reduction="batchmean")
