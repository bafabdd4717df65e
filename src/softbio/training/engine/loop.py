"""The one training loop. Nothing random is carried between steps, so resuming is exact."""

import copy
import functools
import math
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from softbio.core.errors import SoftbioError
from softbio.core.progress import track
from softbio.training.config import Recipe
from softbio.training.engine import checkpoint
from softbio.training.engine.batches import Batch, Sampler
from softbio.training.engine.checkpoint import History
from softbio.training.engine.ema import update_ema
from softbio.training.engine.job import Job
from softbio.training.methods.base import Loss, Method
from softbio.training.networks.network import Network

LOG_POINTS = 25  # enough for a curve, and few enough to cost little
SCORED_IMAGES = 256  # how many labelled and calibration images each point of the log scores
SAVE_SECONDS = 20  # the most work that a kill can lose

_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": torch.optim.AdamW,
    "amsgrad": functools.partial(torch.optim.Adam, amsgrad=True, eps=1e-7),  # Keras's epsilon
    "sgd": functools.partial(torch.optim.SGD, momentum=0.9, nesterov=True),
}


def fit(method: Method, job: Job) -> History:
    """Train a prepared method's network in place, from the run's checkpoint if it has one.

    Returns:
        The history: loss terms and scores at about `LOG_POINTS` steps.
    """
    network, recipe, hardware = method.network, job.config.recipe, job.hardware
    ema = copy.deepcopy(network).eval() if recipe.ema_decay else None
    state = nn.ModuleDict({"method": method} | ({"average": ema} if ema else {}))
    stages = method.stages()
    log_every = max(10, sum(stage.steps for stage in stages) // LOG_POINTS)
    done, saved_at = checkpoint.saved_step(job.run.checkpoint_file), -math.inf
    history: History = []

    end = 0
    for number, stage in enumerate(stages):
        start, end = end, end + stage.steps
        if done > end:
            continue
        method.begin(number)
        optimizer = _optimizer(method, recipe)
        if done > start:
            history = checkpoint.load(job.run.checkpoint_file, state, optimizer)
        batches = _batches(job, method.pool_weights())
        method.train()

        steps = range(max(done, start), end)
        for step in track(steps, stage.name, len(steps)):
            _seed(job.config.settings.seed, step, hardware.rank)
            loss = method.loss(*batches(step), step - start)
            optimizer.zero_grad()
            loss.total.backward()
            progress = (step - start + 0.5) / stage.steps
            _update(optimizer, job, recipe.learning_rate * stage.schedule(progress))
            if ema and recipe.ema_decay:
                update_ema(ema, network, recipe.ema_decay, step)

            done = step + 1
            if done % log_every == 0 or done == end:
                point = {"step": done, "stage": number} | _loss_values(loss, done)
                history.append(point | _scores(method, job, ema))

            due = done == end or time.monotonic() - saved_at >= SAVE_SECONDS
            if due and history and hardware.is_main:
                checkpoint.save(job.run.checkpoint_file, done, state, optimizer, history)
                job.run.write_log(history)
                saved_at = time.monotonic()

    if ema:
        network.load_state_dict(ema.state_dict())
    method.eval()
    return history


def _seed(*parts: int) -> None:
    seed = int(np.random.SeedSequence(parts).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
    if torch.mps.is_available():
        torch.mps.manual_seed(seed)


def _batches(job: Job, pool_weights: Tensor | None) -> Callable[[int], tuple[Batch, Batch]]:
    """From a step's number to this process's labelled and unlabelled batch."""
    data, recipe, seed = job.data, job.config.recipe, job.config.settings.seed
    labelled, pool = Sampler(data.labelled, (seed, 0)), Sampler(data.pool, (seed, 1), pool_weights)

    def take(sampler: Sampler, step: int, batches: int) -> Batch:
        size, hardware = batches * recipe.batch, job.hardware
        indices = sampler.take(step, size, hardware.rank, hardware.processes)
        return Batch(indices, data.targets[indices], data.pixels)

    return lambda step: (
        take(labelled, step, recipe.labelled_batches),
        take(pool, step, recipe.pool_batches),
    )


def _optimizer(method: Method, recipe: Recipe) -> torch.optim.Optimizer:
    trained = [p for p in method.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},  # biases and norms
    ]
    return _OPTIMIZERS[recipe.optimizer](groups, lr=recipe.learning_rate, fused=True)


def _update(optimizer: torch.optim.Optimizer, job: Job, learning_rate: float) -> None:
    trained = [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
    # Averaging here, not in a wrapper, lets methods freeze layers and run the network often.
    job.hardware.average([parameter.grad for parameter in trained])
    if max_norm := job.config.recipe.max_grad_norm:
        nn.utils.clip_grad_norm_(trained, max_norm)
    for group in optimizer.param_groups:
        group["lr"] = learning_rate
    optimizer.step()


def _loss_values(loss: Loss, step: int) -> dict[str, float]:
    if not math.isfinite(total := loss.total.item()):
        raise SoftbioError(f"the loss is {total} at step {step}; lower --rate")
    terms = {f"loss_{name}": term.item() for name, term in loss.terms.items()}
    return {"loss": total} | terms | {name: rate.item() for name, rate in loss.rates.items()}


def _scores(method: Method, job: Job, ema: Network | None) -> dict[str, float]:
    """Loss and scores of the weights that would be shipped, on a few labelled images."""
    data, heads = job.data, method.heads

    def shipped(indices: Tensor) -> Tensor:
        return ema(ema.centre(data.pixels[indices])) if ema else method.logits(indices)

    method.eval()
    point: dict[str, float] = {}
    for name, candidates in (("train", data.labelled), ("calibration", data.calibration)):
        if len(indices := candidates[:: len(candidates) // SCORED_IMAGES + 1]):
            logits, targets = job.in_batches(shipped, indices), data.targets[indices]
            scores = heads.scores(heads.probabilities(logits), targets)
            scores["loss"] = heads.cross_entropy(logits, targets).item()
            point |= {f"{name}_{key}": value for key, value in scores.items()}
    method.train()
    return point
