import pytest
import torch
from torch import nn

from softbio.training.engine import loop
from softbio.training.teachers import cascade, targets, workload
from softbio.training.teachers.features import Encoder


class Edges(nn.Module):
    """Measures what the synthetic pictures' labels depend on."""

    def forward(self, images):
        parts = [images.diff(dim=2).abs(), images.diff(dim=3).abs(), images + 1]
        return torch.cat([part.mean(dim=(2, 3)) for part in parts] * 2, dim=1)


@pytest.fixture
def small_teachers(monkeypatch):
    """Stand-ins for the pretrained encoders, so that no download is needed."""
    for name in ("FAST", "DETAILED", "SLOW"):
        monkeypatch.setattr(targets, name, Encoder("edges", 32, Edges))
    monkeypatch.setattr(cascade, "prompt_answers", lambda *_: None)
    monkeypatch.setattr(workload, "SLOW_LEAST", 10)


@pytest.fixture
def interrupt():
    """Make training stop as on Ctrl-C when it reaches a step, for as long as `patch` lasts."""
    seed_step = loop._seed

    def arrange(patch, at):
        def seed_or_stop(seed, step, rank):
            if step == at:
                raise KeyboardInterrupt
            seed_step(seed, step, rank)

        patch.setattr(loop, "_seed", seed_or_stop)

    return arrange
