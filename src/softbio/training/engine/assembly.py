"""Settle what the settings leave open, and build a run's network and job."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor

from softbio.core.errors import SoftbioError
from softbio.training.augment.policies import find_augmentation
from softbio.training.config import DEFAULT_SIZE, Recipe, Settings
from softbio.training.engine.batches import Pixels
from softbio.training.engine.job import Job
from softbio.training.engine.preparation import Prepared
from softbio.training.methods import find_method
from softbio.training.methods.base import Method
from softbio.training.networks.backbones import PAPER
from softbio.training.networks.model_file import load_network
from softbio.training.networks.network import Architecture, Network

PAPER_SIZE = 144
INIT_RATE = 0.25  # a trained model needs a gentler start than ImageNet weights do
MAX_PASSES = 60  # default steps stop after this many passes over a small pool,
MIN_STEPS = 300  # but not before this


@dataclass(frozen=True)
class Plan:
    method: type[Method]
    base: Recipe  # the method's, before the settings change it
    recipe: Recipe
    architecture: Architecture
    size: int
    start: Network | None


def make_plan(settings: Settings, base: Recipe | None = None) -> Plan:
    """`base` is the recipe that a resumed run began with."""
    method = find_method(settings.method)
    for option, owner in (("teacher", "mimic"), ("unfreeze", "transfer")):
        if getattr(settings, option) and settings.method != owner:
            raise SoftbioError(f"--{option} goes with --method {owner}")
    if settings.method == "mimic" and not settings.teacher:
        raise SoftbioError("--method mimic needs a model to learn from: give --teacher")
    base = base or _base_recipe(method, settings)
    recipe, start = base, None
    backbone = settings.backbone or base.backbone
    size = PAPER_SIZE if backbone == PAPER else DEFAULT_SIZE
    if settings.init:
        if settings.backbone:
            raise SoftbioError("--init brings its own backbone; leave out --backbone")
        start, info = load_network(settings.init)
        backbone, size = start.architecture.backbone, max(info.crop.height, info.crop.width)
        recipe = replace(recipe, rate=recipe.rate * INIT_RATE)
    if backbone == PAPER:
        recipe = replace(recipe, augment="paper")
    given = {name: getattr(settings, name) for name in ("steps", "batch", "rate", "augment")}
    recipe = replace(recipe, **{name: value for name, value in given.items() if value})
    central = find_augmentation(recipe.augment).central
    architecture = Architecture(backbone, central, recipe.single_logit)
    return Plan(method, base, recipe, architecture, settings.size or size, start)


def _base_recipe(method: type[Method], settings: Settings) -> Recipe:
    if settings.init:
        return method.recipe
    if settings.backbone == PAPER or not settings.pretrained:
        return method.from_scratch or method.recipe
    return method.recipe if settings.backbone else method.preferred or method.recipe


def make_network(plan: Plan, settings: Settings, prepared: Prepared) -> Network:
    torch.manual_seed(settings.seed)
    shape = (prepared.cutter.crop.height, prepared.cutter.crop.width)
    pretrained = settings.pretrained and not plan.start
    noise = (plan.recipe.dropout, plan.recipe.drop_path)
    network = Network(plan.architecture, prepared.tasks, shape, pretrained, *noise)
    if plan.start:
        network.backbone.load_state_dict(plan.start.backbone.state_dict())
        trained = dict(zip(plan.start.heads.tasks, plan.start.linears, strict=True))
        for task, linear in zip(prepared.tasks, network.linears, strict=True):
            if task in trained and trained[task].out_features == linear.out_features:
                linear.load_state_dict(trained[task].state_dict())
    return network


def make_job(
    plan: Plan,
    settings: Settings,
    prepared: Prepared,
    network: Network,
    folder: Path,
    accelerator: Accelerator,
) -> Job:
    entries, device, recipe = prepared.entries, accelerator.device, plan.recipe

    def rows(*roles: str) -> Tensor:
        chosen = [row for row, entry in enumerate(entries) if entry.role in roles]
        return torch.tensor(chosen, dtype=torch.long, device=device)

    if recipe.batch % accelerator.num_processes or recipe.batch < 2 * accelerator.num_processes:
        raise SoftbioError("--batch must give each process the same number of images, at least two")
    pool, visible = rows("labelled", "unlabelled"), rows("labelled", "calibration")
    if not settings.steps:
        enough = max(MIN_STEPS, MAX_PASSES * len(pool) // recipe.batch)
        recipe = replace(recipe, steps=min(recipe.steps, enough))
    targets = torch.zeros(len(entries), sum(network.heads.sizes), device=device)
    targets[visible] = network.heads.encode([entries[r].sample for r in visible.tolist()]).to(
        device
    )
    return Job(
        settings,
        recipe,
        folder,
        accelerator,
        find_augmentation(recipe.augment),
        prepared.cutter,
        [entry.sample.path for entry in entries],
        [entry.digest for entry in entries],
        Pixels(prepared.faces, device),
        targets,
        rows("labelled"),
        rows("calibration"),
        pool,
    )
