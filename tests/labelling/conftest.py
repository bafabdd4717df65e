import shutil

import pytest
import torch
from torch import nn

from softbio.data.reading import read_dataset
from softbio.training.teachers import features


class Edges(nn.Module):
    """Measures what the synthetic pictures' labels depend on."""

    def forward(self, images):
        parts = [images.diff(dim=2).abs(), images.diff(dim=3).abs(), images + 1]
        return torch.cat([part.mean(dim=(2, 3)) for part in parts] * 2, dim=1)


@pytest.fixture(autouse=True)
def small_encoder(monkeypatch):
    """A stand-in for the pretrained encoder, so that no download is needed."""
    monkeypatch.setattr(features, "FAST", features.Encoder("labelling-edges", 32, Edges))


@pytest.fixture
def folder(shapes, tmp_path):
    """The synthetic pictures without their labels, under an accented name."""
    ignore = shutil.ignore_patterns("*.csv")
    return shutil.copytree(shapes.parent, tmp_path / "Tromsø", ignore=ignore)


@pytest.fixture(scope="session")
def truth(shapes):
    """Each picture's true labels, by its file's name."""
    return {s.path.rpartition("/")[2]: s for s in read_dataset(shapes).samples}
