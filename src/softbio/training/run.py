"""`train`: one run, from its options to its folder."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.data.reading import Data, as_list, read_dataset
from softbio.data.samples import Dataset
from softbio.runs.folder import RunFolder
from softbio.runs.metrics import Metrics
from softbio.runtime.names import is_bundled
from softbio.training.config import Recipe
from softbio.training.engine.assembly import make_network, make_training_set
from softbio.training.engine.curves import plot_curves
from softbio.training.engine.hardware import Hardware, open_hardware
from softbio.training.engine.job import Job
from softbio.training.engine.loop import fit
from softbio.training.engine.preparation import prepare
from softbio.training.engine.shipping import score_model, ship_model
from softbio.training.engine.small_maps import quick_on_small_maps
from softbio.training.engine.survey import take_survey
from softbio.training.methods import find_method
from softbio.training.resolve import resolve
from softbio.training.resuming import stored_settings
from softbio.training.settings import Settings


@dataclass(frozen=True)
class Run:
    """A finished run. It can be given wherever a model is expected.

    Attributes:
        folder: Where its files are.
        metrics: What `metrics.json` holds: image counts, held-out scores and warnings.
    """

    folder: Path
    metrics: Metrics

    @property
    def model(self) -> Path:
        """The model file."""
        return RunFolder(self.folder).model_file

    def __fspath__(self) -> str:
        return str(self.folder)


def train(
    data: Data = (),
    *,
    out: PathLike,
    unlabeled: PathLike | Sequence[PathLike] | None = None,
    task: str | Sequence[str] | None = None,
    labels: int | None = None,
    method: str | None = None,
    hyperparameters: Mapping[str, float | str] | None = None,
    backbone: str | None = None,
    pretrained: bool | None = None,
    init: PathLike | None = None,
    size: int | None = None,
    steps: int | None = None,
    batch: int | None = None,
    rate: float | None = None,
    augment: str | None = None,
    seed: int | None = None,
    align: bool | None = None,
    region: str | None = None,
    detector: PathLike | None = None,
    teacher: PathLike | None = None,
    unfreeze: int | None = None,
    test_share: float | None = None,
    calibration_share: float | None = None,
    device: str = "auto",
    resume: bool = False,
) -> Run:
    """Train a small model from a few labels and many unlabelled images.

    An option left as None takes its default or, when resuming, what the run began with.

    Args:
        data: Label files, class folders or public data sets.
        out: The run's folder. It is never overwritten.
        unlabeled: Folders of images without labels.
        task: "gender", "age" or class columns. By default, what the data has labels for.
        labels: Hide all but this many training labels.
        method: "distill" (the default), "supervised", "self-ensemble", "fixmatch", "mixmatch",
            "noisy-student", "transfer" or "mimic".
        hyperparameters: The method's own, such as `{"threshold": 0.9}` for "fixmatch".
        backbone: A timm name, "paper-cnn" or "siglip". By default, the method's.
        pretrained: Start the backbone from its published weights, as it does by default.
        init: A model to start from, such as "default", in place of `backbone`.
        size: The input's long side in pixels.
        steps: Optimiser steps. By default they grow with the number of images.
        batch: Images in a batch.
        rate: The learning rate.
        augment: "none", "shift", "light", "wild" or "paper".
        seed: For the split, the labels and the training; 0 by default.
        align: True for photos, in which a face is found and aligned; False for ready-made
            crops. By default the images decide.
        region: "face" (the default), or "eyes" to cut them from aligned faces.
        detector: A YuNet ONNX file, in place of the bundled detector.
        teacher: For "mimic", the model to learn from.
        unfreeze: For "transfer", how many top layers to train, as Keras counts them.
        test_share: The share of labelled images to test on if the data has no split; 0.2.
        calibration_share: The share of training labels kept to calibrate with; 0.2, but none
            when "distill" has few labels.
        device: "auto", "cpu", "cuda" or "mps".
        resume: Go on with the run in `out`, or return it if it has finished.

    Returns:
        The finished run, with its model file and its scores.

    Raises:
        SoftbioError: If the options or the data cannot be used. The message gives the cure.
    """
    options: dict[str, Any] = {
        "data": () if isinstance(data, Dataset) else tuple(map(os.path.abspath, as_list(data))),
        "unlabeled": tuple(map(os.path.abspath, as_list(unlabeled))),
        "tasks": tuple(dict.fromkeys(n.strip().lower().replace(" ", "_") for n in as_list(task))),
        "labels": labels,
        "method": method,
        "hyperparameters": hyperparameters,
        "backbone": backbone,
        "pretrained": pretrained,
        "init": _model_name(init),
        "size": size,
        "steps": steps,
        "batch": batch,
        "rate": rate,
        "augment": augment,
        "seed": seed,
        "align": align,
        "region": region,
        "detector": _model_name(detector),
        "teacher": _model_name(teacher),
        "unfreeze": unfreeze,
        "test_share": test_share,
        "calibration_share": calibration_share,
    }
    given = {name: value for name, value in options.items() if value not in (None, ())}
    run = RunFolder(out)
    with open_hardware(device) as hardware, run.lock() if hardware.is_main else nullcontext():
        settings, recipe = stored_settings(run, given) if resume and run.begun else _new(run, given)
        finished = run.finished
        hardware.barrier()  # every process has seen the folder before any writes to it
        source = data if isinstance(data, Dataset) else settings.data
        if not finished:
            _train(source, settings, recipe, run, hardware)
        elif data or _is_at_hand(settings):  # its results must be those of the data as it is now
            take_survey(read_dataset(source, settings.unlabeled), settings, run)
    return Run(run.path, run.read_metrics())


def _model_name(model: PathLike | None) -> str | None:
    if not model:
        return None
    return str(model) if is_bundled(model) else os.path.abspath(model)


def _is_at_hand(settings: Settings) -> bool:
    return bool(settings.data) and all(map(os.path.exists, settings.data + settings.unlabeled))


def _new(run: RunFolder, given: Mapping[str, Any]) -> tuple[Settings, None]:
    if any(run.path.glob("[!.]*")):
        cure = "add --resume to go on with it, or " if run.begun else ""
        raise SoftbioError(f"{run} already exists; {cure}choose another --out")
    settings = Settings(**given)
    settings.check()
    find_method(settings.method).default_hyperparameters.parse(settings.hyperparameters)
    return settings, None


def _train(
    data: Data, settings: Settings, recipe: Recipe | None, run: RunFolder, hardware: Hardware
) -> None:
    method_type = find_method(settings.method)
    with hardware.main_first():
        if not hardware.is_main:  # take what the main process settled, so that all agree
            settings, recipe = stored_settings(run, {})
        survey = take_survey(read_dataset(data, settings.unlabeled), settings, run)
        config = resolve(settings, survey, recipe)
        batch = config.recipe.batch
        if batch % hardware.processes or batch < 2 * hardware.processes:
            raise SoftbioError("--batch must give each process as many images, and at least two")
        prepared = prepare(survey, config, method_type.needs_labels)
        network = make_network(config, prepared).place(hardware.device)
        training_set = make_training_set(prepared, network.heads, hardware.device)
        job = Job(config, training_set, run, hardware)
        if not survey.roles_are_final:  # so this is the main process of a new run
            run.write_settings(config.to_dict())
            run.write_skipped(prepared.skipped)
            run.write_split(prepared.entries, survey.task_names)
        method = method_type(network, config.recipe, config.hyperparameters)
        method.prepare(job)

    with quick_on_small_maps(method):
        history = fit(method, job)

    if hardware.is_main:
        ship_model(method, job, prepared)
        plot_curves(run.curves_file, history)
        run.write_metrics(score_model(method, job, prepared, survey.faults))
    hardware.barrier()
