"""What the teachers make of a run's pool, kept in the run's folder."""

import json
import logging
import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from softbio.core.errors import SoftbioError
from softbio.core.files import atomic
from softbio.core.tasks import AGE, GENDER
from softbio.data.crops import FaceCropper
from softbio.faces.detector import Detector
from softbio.media.geometry import Crop
from softbio.runs.metrics import TeacherError, TeacherEvidence
from softbio.training.engine.job import Job
from softbio.training.networks.heads import Heads, gender_rates
from softbio.training.networks.network import Network
from softbio.training.teachers.bundled import bundled_answers, face_encoder
from softbio.training.teachers.cascade import PseudoLabels, label_pool, outlier_mask, slow_labelled
from softbio.training.teachers.features import DETAILED, FAST, SLOW, Encoder, FeatureCache
from softbio.training.teachers.probe import error, fit_probe, standardise
from softbio.training.teachers.shares import pool_shares
from softbio.training.teachers.workload import Workload, student_seconds

MAX_POOL = 40_000  # the student cannot learn from many more in its default steps
ASKED_WEIGHT = 3.0  # the slow teacher's images are the hard ones, and have the better labels
ASKED_AGE_WEIGHT = 10.0  # on faces, its ages are the only ones that the student lacks
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TeacherTargets:
    targets: Tensor  # [images, all classes]
    weights: Tensor  # how often the student should see each image
    evidence: TeacherEvidence

    def to(self, device: torch.device) -> TeacherTargets:
        return TeacherTargets(self.targets.to(device), self.weights.to(device), self.evidence)

    def save(self, path: Path) -> None:
        tensors = {"targets": self.targets, "weights": self.weights}
        with atomic(path) as partial:
            partial.write_bytes(save(tensors, {"evidence": json.dumps(self.evidence)}))

    @classmethod
    def load(cls, path: Path) -> TeacherTargets:
        try:
            with safe_open(path, "pt") as file:
                evidence = json.loads(file.metadata()["evidence"])
                return cls(file.get_tensor("targets"), file.get_tensor("weights"), evidence)
        except SafetensorError as cause:
            raise SoftbioError(f"{path} is damaged; delete it and --resume remakes it") from cause


def teacher_targets(job: Job, network: Network) -> TeacherTargets:
    """Run the teachers, unless this run already has."""
    if not job.run.teacher_file.exists():
        _teach(job, network).save(job.run.teacher_file)
    return TeacherTargets.load(job.run.teacher_file)


def feature_targets(job: Job, indices: Tensor, evidence: TeacherEvidence) -> Tensor:
    """The fast teacher's features, standardised. They stay in the private cache, not in the run."""
    features = _fast_cache(job, evidence.get("faces", False), evidence.get("detailed", False))(
        indices
    )
    return standardise(features, features).mul_(features.shape[1] ** 0.5).half()


def _cache(job: Job, encoder: Encoder, cropper: FaceCropper) -> FeatureCache:
    return FeatureCache(encoder, cropper, job.data.paths, job.data.digests, job.device)


def _fast_cache(job: Job, faces: bool, detailed: bool) -> FeatureCache:
    if faces:
        return _cache(job, *face_encoder(Detector(job.config.settings.detector)))
    return _cache(job, DETAILED if detailed else FAST, job.data.cropper)


def _slow_cache(job: Job, faces: bool) -> FeatureCache:
    """A student of eye regions is taught from the whole faces that they are cut from."""
    cropper = job.data.cropper
    if faces and cropper.detector:
        cropper = replace(cropper, crop=Crop.of_region("face", SLOW.size))
    return _cache(job, SLOW, cropper)


def _teach(job: Job, network: Network) -> TeacherTargets:
    data, heads = job.data, network.heads
    labels = data.targets.cpu()
    pool_labels = heads.split(labels[data.pool.cpu()])
    if all(part.any(dim=1).all() for part in pool_labels):  # nothing is left to label
        _announce(job, network, teachers=0)
        by_task = zip(heads.tasks, pool_labels, strict=True)
        shares = {task.name: part.mean(dim=0).tolist() for task, part in by_task if task != AGE}
        return TeacherTargets(labels, heads.balance(labels), {"asked": 0, "shares": shares})

    # Ordering by content is as good as at random, and lets other seeds reuse the cached features.
    order = sorted(data.pool.tolist() + data.calibration.tolist(), key=data.digests.__getitem__)
    indices = torch.tensor(order)
    known = labels[indices].any(dim=1)
    indices = indices[known | ((~known).cumsum(0) <= MAX_POOL)]
    known = labels[indices].any(dim=1)
    shows_faces = data.cropper.crop.landmarks is not None
    lacks_labels = not all(part.any() for part in heads.split(labels))
    workload = Workload.for_pool(int((~known).sum()), shows_faces or lacks_labels)
    faces = data.cropper.suits_bundled_model(task.name for task in heads.tasks)
    fast, slow = _fast_cache(job, faces, workload.detailed), _slow_cache(job, faces)
    seconds = fast.seconds(indices)
    if budget := workload.slow_budget:  # which images it will see is not known yet, only how many
        labelled = indices[known][: slow_labelled(heads, faces)]
        seconds += slow.seconds(torch.cat([labelled, indices[~known][:budget]]))
    _announce(job, network, seconds)

    features = fast(indices)
    outliers = ~features.any(dim=1) & ~known if faces else outlier_mask(features, known)
    if strays := int(outliers.sum()):
        why = "show no face" if faces else "look unlike every labelled one"
        log.info("%s unlabelled images %s and are left out", strays, why)
        indices, features = indices[~outliers], features[~outliers]
    quick = bundled_answers(features) if faces else {}
    answers = label_pool(
        heads, features, lambda i: slow(indices[i]), labels[indices], budget, quick
    )
    targets, weights = torch.zeros_like(labels), torch.zeros(len(labels))
    targets[indices] = answers.probabilities
    asked_weight = ASKED_AGE_WEIGHT if faces and heads.tasks == (AGE,) else ASKED_WEIGHT
    emphasis = torch.where(answers.asked | labels[indices].any(dim=1), asked_weight, 1)
    weights[indices] = heads.balance(answers.probabilities) * emphasis
    evidence = TeacherEvidence(
        asked=int(answers.asked.sum()) if budget else 0,
        strays=strays,
        errors=_errors(job, network, indices, answers),
        detailed=workload.detailed,
        faces=faces,
    )
    _add_shares(evidence, heads, labels[indices], answers, data.labels_are_chosen)
    return TeacherTargets(targets, weights, evidence)


def _announce(job: Job, network: Network, teachers: float) -> None:
    if log.isEnabledFor(logging.INFO):
        student = student_seconds(network, job.config.recipe)
        log.info(
            "This will take about %.0f min, downloads aside: %.1f for the teachers, %.1f to train",
            math.ceil((teachers + student) / 60),
            teachers / 60,
            student / 60,
        )


def _add_shares(
    evidence: TeacherEvidence, heads: Heads, labels: Tensor, answers: PseudoLabels, chosen: bool
) -> None:
    """Estimate the pool's class shares, and how often each gender is then answered rightly."""
    evidence["shares"] = {}
    by_task = zip(heads.tasks, heads.split(labels), heads.split(answers.probabilities), strict=True)
    for task, truth, probabilities in by_task:
        if task == AGE:
            continue
        shares = probabilities.mean(dim=0)
        if task.name in answers.leave_one_out and not chosen:
            taught, leave_one_out = answers.leave_one_out[task.name]
            guesses = probabilities[~truth.any(dim=1)]
            shares, calibrated = pool_shares(guesses, leave_one_out, truth[taught])
            if task == GENDER:
                evidence["gender_rates"] = gender_rates(calibrated, truth[taught])
        evidence["shares"][task.name] = shares.tolist()


def _errors(
    job: Job, network: Network, indices: Tensor, answers: PseudoLabels
) -> dict[str, TeacherError]:
    """Leave-one-out error on the labels: the teacher's, and the untrained student's as a probe."""
    data, heads = job.data, network.heads

    def embed(batch: Tensor) -> Tensor:
        return network.forward_features(network.centre(data.pixels[batch]))

    network.eval()
    errors = {}
    for task, labels in zip(heads.tasks, heads.split(data.targets.cpu()), strict=True):
        if task.name in answers.leave_one_out:
            taught, leave_one_out = answers.leave_one_out[task.name]
            truth = labels[indices[taught]]
            features = job.in_batches(embed, indices[taught].to(job.device)).cpu()
            # Centring on so few images would tell each left-out one what the others add up to.
            like = job.in_batches(embed, data.pool[:: len(data.pool) // 1000 + 1]).cpu()
            baseline = fit_probe(task, [standardise(features, like)], truth).leave_one_out
            errors[task.name] = TeacherError(
                labels=len(truth),
                teacher=error(task, leave_one_out, truth),
                labels_only=error(task, baseline, truth),
            )
    return errors
