import pytest
import torch
from torch.nn import functional as F

from softbio.training.augment.policies import AUGMENTATIONS
from softbio.training.augment.randaugment import cutout, randaugment


def copies(count=64):
    """One picture many times: red rises to the right and green downwards."""
    torch.manual_seed(0)
    y, x = torch.meshgrid(torch.linspace(0.2, 0.8, 36), torch.linspace(0.2, 0.8, 72), indexing="ij")
    return torch.stack([x, y, torch.full_like(x, 0.5)]).repeat(count, 1, 1, 1)


def distinct(images):
    return len(images.flatten(1).unique(dim=0))


def test_none_changes_nothing():
    assert AUGMENTATIONS["none"](copies()).equal(copies())


@pytest.mark.parametrize("name", sorted(AUGMENTATIONS.keys() - {"none"}))
def test_geometry_moves_each_image_mirrors_half_and_turns_none_over(name):
    augment = AUGMENTATIONS[name]
    views = augment.geometric(copies())
    assert views.shape == (64, 3, 36 * augment.central, 72 * augment.central)
    assert distinct(views) > 32
    quarters = F.adaptive_avg_pool2d(views, 2)
    assert 16 < (quarters[:, 0, :, 0].mean(1) > quarters[:, 0, :, 1].mean(1)).sum() < 48
    assert (quarters[:, 1, 0].mean(1) < quarters[:, 1, 1].mean(1)).all()
    assert (views[:, 2] - 0.5).abs().max() < 1e-4  # the edge is continued, not filled with black


@pytest.mark.parametrize(
    "change",
    [
        *(AUGMENTATIONS[name].photometric for name in ("light", "wild", "paper")),
        randaugment,
        cutout,
    ],
)
def test_other_changes_differ_by_image_and_keep_the_range(change):
    views = change(copies())
    assert distinct(views) > 32
    assert -1e-6 <= views.min() <= views.max() <= 1 + 1e-6
