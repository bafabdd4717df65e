"""The end of a run: calibrate the network, write the model file, and score that file."""

import logging
from collections import Counter
from dataclasses import asdict, replace

from softbio.data.samples import Dataset
from softbio.data.splits import TRAINING
from softbio.evaluation.scoring import evaluate
from softbio.runs.metrics import Metrics
from softbio.runtime.model import ModelInfo
from softbio.training.engine.baselines import baseline_warnings
from softbio.training.engine.calibrate import calibrate
from softbio.training.engine.job import Job
from softbio.training.engine.preparation import Prepared
from softbio.training.methods.base import Method
from softbio.training.networks.model_file import write_model

log = logging.getLogger(__name__)
CHECKED_IMAGES = 32  # on which the file must give the torch network's answers


def ship_model(method: Method, job: Job, prepared: Prepared) -> None:
    config, roles = job.config, Counter(entry.role for entry in prepared.entries)
    training = {
        "method": config.settings.method,
        "architecture": asdict(method.network.architecture),
        "recipe": asdict(config.recipe),
        "hyperparameters": asdict(config.hyperparameters),
        "seed": config.settings.seed,
        "aligned": config.align,
        "images": {role: roles[role] for role in TRAINING},
    }
    error_rates = asdict(calibrate(method, job))
    info = ModelInfo(prepared.tasks, prepared.cropper.crop, training=training, **error_rates)
    faces = prepared.crops[job.data.pool[:CHECKED_IMAGES].cpu().numpy()]
    write_model(job.run.model_file, method.network, info, faces)


def score_model(method: Method, job: Job, prepared: Prepared, unreadable: int) -> Metrics:
    roles = Counter(entry.role for entry in prepared.entries)
    metrics = Metrics(images=dict(roles), unreadable=unreadable, warnings=[])
    if evidence := method.evidence():
        metrics["teacher"] = evidence
    split = "test" if roles["test"] else "val"
    held_out = [replace(e.sample, split=split) for e in prepared.entries if e.role == split]
    if any(sample.label(task.name) for sample in held_out for task in prepared.tasks):
        scores = evaluate(
            Dataset("run", held_out),
            model=job.run.model_file,
            crops=not job.config.align,
            detector=job.config.settings.detector,
        )
        metrics["split"], metrics["scores"] = split, scores
    metrics["warnings"] = baseline_warnings(metrics)
    for warning in metrics["warnings"]:
        log.warning("%s", warning)
    return metrics
