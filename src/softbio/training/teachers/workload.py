"""How much each teacher is asked to do, and how long that and the student will take."""

import copy
import time
from dataclasses import dataclass

import torch

from softbio.training.config import Recipe
from softbio.training.networks.network import Network

# The slow teacher costs twelve times as much an image as the fast one. It sees this share of a pool,
SLOW_SHARE = 1 / 8
SLOW_MOST = 2500  # but no more than this, past which the fast one learns little more from it.
SLOW_LEAST_WITH_PROMPTS = 600  # Where prompts know the answer, each image asked is a label gained;
SLOW_LEAST = 100  # elsewhere, fewer than this are not worth its 1.5 GB.
DETAILED_BELOW = 5000  # a smaller pool can afford the fast teacher at a larger size


@dataclass(frozen=True)
class Workload:
    slow_budget: int  # unlabelled images for the slow teacher
    detailed: bool

    @classmethod
    def for_pool(cls, unlabelled: int, needs_prompts: bool) -> Workload:
        """`needs_prompts`: the images are faces, which they describe, or a task has no labels."""
        budget = min(round(SLOW_SHARE * unlabelled), SLOW_MOST)
        if needs_prompts:
            budget = max(budget, SLOW_LEAST_WITH_PROMPTS)
        return cls(budget if budget >= SLOW_LEAST else 0, unlabelled < DETAILED_BELOW)


def student_seconds(network: Network, recipe: Recipe) -> float:
    """From one timed step of a copy."""
    trial = copy.deepcopy(network).train()
    images = torch.zeros(recipe.batch, 3, *network.shape, device=network.mean.device)
    for _ in range(2):  # the first is a warm-up
        began = time.perf_counter()
        total = trial(images).sum()
        total.backward()
        total.item()  # waits for a GPU
    return (time.perf_counter() - began) * recipe.steps


def teacher_seconds(operations: float, device: torch.device, dtype: torch.dtype) -> float:
    """The teachers are mostly matrix products, so timing one needs none of their weights."""
    side = 1024 if device.type == "cpu" else 4096
    matrix = torch.ones(side, side, device=device, dtype=dtype)
    for _ in range(2):
        began = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
    return (time.perf_counter() - began) * operations / (2 * side**3)
