"""What the teachers make of a run's pool, kept in the run's folder."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from softbio.core.errors import SoftbioError
from softbio.core.files import atomic
from softbio.training.engine.job import Job
from softbio.training.networks.network import Network
from softbio.training.teachers.cascade import Answers, label_pool, strays
from softbio.training.teachers.features import FAST, SLOW, Features
from softbio.training.teachers.probe import error, fit_probe, standardise

FILE = "teacher.safetensors"
MAX_POOL = 40_000  # the student cannot learn from many more in its default steps
ASKED_WEIGHT = 3.0  # the slow teacher's images are the hard ones, and have the better labels
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lesson:
    targets: Tensor  # [rows, all classes]
    weights: Tensor  # how often the student should see each row
    evidence: dict[str, Any]


def prepare_lesson(job: Job, network: Network) -> Lesson:
    path = job.folder / FILE
    if not path.exists():
        lesson = _teach(job, network)
        tensors = {"targets": lesson.targets, "weights": lesson.weights}
        with atomic(path) as partial:
            partial.write_bytes(save(tensors, {"evidence": json.dumps(lesson.evidence)}))
    return load_lesson(path)


def load_lesson(path: Path) -> Lesson:
    try:
        with safe_open(path, "pt") as file:
            evidence = json.loads(file.metadata()["evidence"])
            return Lesson(file.get_tensor("targets"), file.get_tensor("weights"), evidence)
    except SafetensorError as problem:
        raise SoftbioError(f"{path} is damaged; delete it and --resume makes it again") from problem


def fast_features(job: Job, rows: Tensor) -> Tensor:
    """Each with a mean of 0 and a spread of 1. They stay in the private cache, not in the run."""
    features = Features(FAST, job.cutter, job.paths, job.digests, job.device)(rows)
    return standardise(features, features).mul_(features.shape[1] ** 0.5).half()


def _teach(job: Job, network: Network) -> Lesson:
    labels, heads = job.targets.cpu(), network.heads
    if all(part.any(dim=1).all() for part in heads.split(labels[job.pool.cpu()])):
        return Lesson(labels, heads.balance(labels), {"asked": 0})  # nothing is left to label
    # Ordering by content is as good as at random, and lets other seeds reuse the cached features.
    order = sorted(job.pool.tolist() + job.calibration.tolist(), key=job.digests.__getitem__)
    rows = torch.tensor(order)
    known = labels[rows].any(dim=1)
    rows = rows[known | ((~known).cumsum(0) <= MAX_POOL)]
    fast, slow = (Features(e, job.cutter, job.paths, job.digests, job.device) for e in (FAST, SLOW))
    features = fast(rows)
    stray = strays(features, labels[rows].any(dim=1))
    if stray.any():
        log.info(
            "%s unlabelled images look unlike every labelled one and are left out", int(stray.sum())
        )
        rows, features = rows[~stray], features[~stray]
    answers = label_pool(heads, features, lambda some: slow(rows[some]), labels[rows])
    targets, weights = torch.zeros_like(labels), torch.zeros(len(labels))
    targets[rows] = answers.probabilities
    weights[rows] = heads.balance(answers.probabilities) * torch.where(
        answers.asked, ASKED_WEIGHT, 1
    )
    evidence = {"asked": int(answers.asked.sum()), "strays": int(stray.sum())}
    return Lesson(targets, weights, evidence | {"errors": _errors(job, network, rows, answers)})


def _errors(job: Job, network: Network, rows: Tensor, answers: Answers) -> dict[str, Any]:
    """Leave-one-out error on the labels: the teacher's, and the untrained student's as a probe."""

    def embed(some: Tensor) -> Tensor:
        return network.describe(network.centre(job.pixels[some]))

    network.eval()
    errors = {}
    for task, labels in zip(
        network.heads.tasks, network.heads.split(job.targets.cpu()), strict=True
    ):
        if task.name in answers.unseen:
            taught, unseen = answers.unseen[task.name]
            truth = labels[rows[taught]]
            features = job.apply(embed, rows[taught].to(job.device)).cpu()
            # Centring on so few rows would tell each left-out row what the others add up to.
            like = job.apply(embed, job.pool[:: len(job.pool) // 1000 + 1]).cpu()
            baseline = fit_probe(task, [standardise(features, like)], truth).unseen
            errors[task.name] = {
                "labels": len(truth),
                "teacher": error(task, unseen, truth),
                "labels_only": error(task, baseline, truth),
            }
    return errors
