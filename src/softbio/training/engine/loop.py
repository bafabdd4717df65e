"""The one training loop. Nothing random is carried between steps, so resuming is exact."""

import copy
import functools
import math
import time

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from softbio.core.errors import SoftbioError
from softbio.core.progress import track
from softbio.training.config import Recipe
from softbio.training.engine import checkpoint
from softbio.training.engine.batches import Batch, Stream
from softbio.training.engine.curves import write_log
from softbio.training.engine.memory import keep_freed_memory
from softbio.training.methods.base import Method, Stage
from softbio.training.networks.network import Network

LOG_POINTS = 25
WATCHED = 256  # how many labelled and calibration images each point of the log scores
SAVE_SECONDS = 20

_OPTIMIZERS = {
    "adamw": torch.optim.AdamW,
    "amsgrad": functools.partial(torch.optim.Adam, amsgrad=True, eps=1e-7),
    "sgd": functools.partial(torch.optim.SGD, momentum=0.9, nesterov=True),
}


def fit(method: Method) -> None:
    """Train `method.network` in place, from the run's checkpoint if it has one."""
    keep_freed_memory()
    job, network = method.job, method.network
    recipe, accelerator = job.recipe, job.accelerator
    shard = (accelerator.process_index, accelerator.num_processes)
    average = copy.deepcopy(network).eval() if recipe.average else None
    state = nn.ModuleDict({"method": method} | ({"average": average} if average else {}))
    stages = method.stages()
    total = sum(stage.steps for stage in stages)
    path = job.folder / checkpoint.FILE
    done, saved_at = checkpoint.saved_step(path), -math.inf
    log: checkpoint.Log = []

    last = 0
    for number, stage in enumerate(stages):
        first, last = last, last + stage.steps
        if done > last:
            continue
        method.begin(number)
        optimizer = _optimizer(method, recipe)
        if done > first:
            log = checkpoint.load(path, state, optimizer)
        streams = (
            (Stream(job.labelled, (job.settings.seed, 0)), recipe.labelled),
            (Stream(job.pool, (job.settings.seed, 1), method.pool_weights()), recipe.unlabelled),
        )
        method.train()
        steps = range(max(done, first), last)
        for step in track(steps, stage.name, len(steps)) if not shard[0] else steps:
            _seed(job.settings.seed, step, shard[0])
            rows = [stream.take(step, count * recipe.batch, *shard) for stream, count in streams]
            labelled, unlabelled = (Batch(own, job.targets[own], job.pixels) for own in rows)
            loss = method.loss(labelled, unlabelled, step - first)
            optimizer.zero_grad()
            loss.backward()
            loss = loss.detach()
            _update(optimizer, accelerator, recipe, stage, step - first)
            if average and recipe.average:
                _follow(average, network, min(recipe.average, (1 + step) / (10 + step)))

            if (step + 1) % max(10, total // LOG_POINTS) == 0 or step + 1 == last:
                if not math.isfinite(loss.item()):
                    raise SoftbioError(
                        f"the loss is {loss.item()} at step {step + 1}; lower --rate"
                    )
                log.append({"step": step + 1, "stage": number, "loss": loss.item()})
                log[-1] |= _watch(method, average)
            elif time.monotonic() - saved_at < SAVE_SECONDS or not log:
                continue
            if accelerator.is_main_process and (
                step + 1 == last or time.monotonic() - saved_at >= SAVE_SECONDS
            ):
                checkpoint.save(path, step + 1, state, optimizer, log)
                write_log(job.folder, log)
                saved_at = time.monotonic()
    if average:
        network.load_state_dict(average.state_dict())
    method.eval()
    job.findings["log"] = log


def _seed(*parts: int) -> None:
    seed = int(np.random.SeedSequence(parts).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_available():
        torch.cuda.manual_seed(seed)


def _optimizer(method: Method, recipe: Recipe) -> torch.optim.Optimizer:
    trained = [p for p in method.parameters() if p.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return _OPTIMIZERS[recipe.optimizer](groups, lr=recipe.rate, fused=True)  # type: ignore[operator]


def _update(
    optimizer: torch.optim.Optimizer,
    accelerator: Accelerator,
    recipe: Recipe,
    stage: Stage,
    step: int,
) -> None:
    trained = [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
    if accelerator.num_processes > 1:
        # Averaging here, not in a wrapper, lets methods freeze layers and run the network often.
        mean = accelerator.reduce(torch.cat([p.grad.flatten() for p in trained]), "mean")
        for parameter, part in zip(trained, mean.split([p.numel() for p in trained]), strict=True):
            parameter.grad.copy_(part.view(parameter.shape))
    if recipe.clip:
        nn.utils.clip_grad_norm_(trained, recipe.clip, foreach=True)
    for group in optimizer.param_groups:
        group["lr"] = recipe.rate * stage.schedule((step + 0.5) / stage.steps)
    optimizer.step()


@torch.no_grad()
def _follow(average: nn.Module, network: nn.Module, decay: float) -> None:
    own, new = (
        [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]
        for module in (average, network)
    )
    torch._foreach_lerp_(own, new, 1 - decay)


def _watch(method: Method, average: Network | None) -> dict[str, float]:
    """Loss and scores of the weights that would be shipped, on a few labelled images."""
    job, heads = method.job, method.heads

    def shipped(rows: Tensor) -> Tensor:
        return average(average.centre(job.pixels[rows])) if average else method.logits(rows)

    method.eval()
    point: dict[str, float] = {}
    for name, every in (("train", job.labelled), ("calibration", job.calibration)):
        if len(rows := every[:: len(every) // WATCHED + 1]):
            logits, targets = job.apply(shipped, rows), job.targets[rows]
            scores = heads.scores(heads.probabilities(logits), targets)
            scores["loss"] = heads.cross_entropy(logits, targets).item()
            point |= {f"{name}_{key}": value for key, value in scores.items()}
    method.train()
    return point
