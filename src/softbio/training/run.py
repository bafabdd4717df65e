"""`train`: one run, from its settings to its folder."""

import json
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike, write_json
from softbio.core.tables import write_csv
from softbio.data.reading import Data, as_list, read_dataset
from softbio.data.samples import Dataset, Sample
from softbio.data.splits import SPLIT_FILE, TRAINING, load_split, save_split, signature
from softbio.evaluation.scoring import evaluate
from softbio.runtime.model import ModelInfo
from softbio.runtime.sessions import BUNDLED
from softbio.training import config as stored
from softbio.training.config import Recipe, Settings, flag
from softbio.training.engine.assembly import make_job, make_network, make_plan
from softbio.training.engine.baselines import doubts
from softbio.training.engine.calibrate import calibrate
from softbio.training.engine.curves import plot_curves
from softbio.training.engine.loop import fit
from softbio.training.engine.preparation import Prepared, prepare
from softbio.training.methods.base import Method
from softbio.training.networks.model_file import write_model

log = logging.getLogger(__name__)
METRICS = "metrics.json"


@dataclass(frozen=True)
class Run:
    """A finished run. It can be given wherever a model is expected."""

    folder: Path
    metrics: dict[str, Any]

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    def __fspath__(self) -> str:
        return str(self.folder)


def train(
    data: Data = (),
    *,
    out: PathLike,
    unlabeled: PathLike | Sequence[PathLike] | None = None,
    task: str | Sequence[str] | None = None,
    resume: bool = False,
    **options: Any,
) -> Run:
    """Train a model into the folder `out`. `options` are the other fields of `Settings`."""
    folder = Path(out)
    for name in ("init", "teacher", "detector"):
        if options.get(name) and options[name] not in BUNDLED:
            options[name] = os.path.abspath(options[name])
    asked = Settings(
        data=() if isinstance(data, Dataset) else tuple(map(os.path.abspath, as_list(data))),
        unlabeled=tuple(map(os.path.abspath, as_list(unlabeled))),
        tasks=tuple(name.strip().lower().replace(" ", "_") for name in as_list(task)),
        **{name: value for name, value in options.items() if value is not None},
    )
    accelerator = _accelerator()
    settings, started_on, recipe = _open(folder, asked, resume)
    if (folder / METRICS).exists() and (folder / "model.onnx").exists():
        return Run(folder, json.loads((folder / METRICS).read_text(encoding="utf-8")))
    plan = make_plan(settings, recipe)
    accelerator.wait_for_everyone()
    with accelerator.main_process_first():  # the others then find the caches full
        dataset = read_dataset(
            data if isinstance(data, Dataset) else settings.data, settings.unlabeled
        )
        earlier = load_split(folder) if started_on and (folder / SPLIT_FILE).exists() else []
        prepared = prepare(dataset, settings, plan.size, plan.method.needs_labels, earlier)
        names = [own.name for own in prepared.tasks]
        current = signature(prepared.entries, names)
        if started_on not in (None, current):
            raise SoftbioError(
                f"the images or labels have changed since {folder} began; use a new --out"
            )
        network = make_network(plan, settings, prepared).place(accelerator.device)
        job = make_job(plan, settings, prepared, network, folder, accelerator)
        if accelerator.is_main_process:
            settings.save(folder, current, plan.base)
            save_split(folder, prepared.entries, names)
            write_csv(folder / "skipped.csv", ("path", "reason"), prepared.skipped)
        method = plan.method(job, network)
    fit(method)
    if accelerator.is_main_process:
        _finish(method, prepared)
    accelerator.wait_for_everyone()
    return Run(folder, json.loads((folder / METRICS).read_text(encoding="utf-8")))


def _accelerator() -> Accelerator:
    cuda = torch.cuda.is_available()
    halved = cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    cpu = not cuda and not torch.backends.mps.is_available()
    return Accelerator(mixed_precision="bf16" if halved else "no", cpu=cpu)


def _open(
    folder: Path, asked: Settings, resume: bool
) -> tuple[Settings, str | None, Recipe | None]:
    """The settings to run with and, if the run has begun, its data's signature and its recipe."""
    if resume and (folder / stored.FILE).exists():
        settings, started_on, recipe = Settings.load(folder)
        for name in asked.differences(Settings()):
            if name in asked.differences(settings):
                was = getattr(settings, name)
                raise SoftbioError(
                    f"{folder} began with {flag(name)} {was}; keep that, or use a new --out"
                )
        return settings, started_on, recipe
    if folder.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
        cure = "add --resume to go on with it, or " if (folder / stored.FILE).exists() else ""
        raise SoftbioError(f"{folder} already exists; {cure}choose another --out")
    asked.check()
    return asked, None, None


def _finish(method: Method, prepared: Prepared) -> None:
    job, entries = method.job, prepared.entries
    roles = Counter(entry.role for entry in entries)
    how = {
        "method": job.settings.method,
        "architecture": asdict(method.network.architecture),
        "recipe": asdict(job.recipe),
        "seed": job.settings.seed,
        "aligned": prepared.cutter.detector is not None,
        "images": {role: roles[role] for role in TRAINING},
    }
    info = ModelInfo(
        prepared.tasks, prepared.cutter.crop, gender_rates=calibrate(method), training=how
    )
    model = job.folder / "model.onnx"
    write_model(model, method.network, info, prepared.faces[job.pool[:32].cpu().numpy()])
    plot_curves(job.folder / "curves.png", job.findings.pop("log"))
    metrics = {"images": dict(roles), "unreadable": prepared.faults, **job.findings}
    split = "test" if roles["test"] else "val"
    held: list[Sample] = [replace(e.sample, split=split) for e in entries if e.role == split]
    if any(sample.label(task.name) for sample in held for task in prepared.tasks):
        options: dict[str, Any] = {"crops": not how["aligned"], "detector": job.settings.detector}
        metrics["split"] = split
        metrics["scores"] = evaluate(Dataset("run", held), model=model, **options)
    metrics["warnings"] = doubts(metrics)
    for warning in metrics["warnings"]:
        log.warning("%s", warning)
    write_json(job.folder / METRICS, metrics)
