"""Each loss against a value worked out by hand.

The network is a stand-in: an image that is the number p everywhere is female with probability p.
"""

from math import log
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from softbio.core.tasks import AGE, GENDER
from softbio.training.config import Recipe
from softbio.training.methods import fixmatch, mixmatch, noisy_student, self_ensemble, supervised
from softbio.training.networks.heads import Heads


class Echo(nn.Module):
    heads = Heads([GENDER])

    def forward(self, images):
        return torch.stack([images[:, 0, 0, 0], 1 - images[:, 0, 0, 0]], dim=1).log()


def batch(values, targets=None):
    images = torch.tensor(values).view(-1, 1, 1, 1)
    return SimpleNamespace(
        images=images, indices=torch.arange(len(values)), targets=torch.tensor(targets or [[]])
    )


def method(kind, augment=lambda images: images, steps=1000, **hyperparameters):
    made = kind(Echo(), Recipe(steps=steps), kind.default_hyperparameters.parse(hyperparameters))
    made.augment = augment
    return made


def values(loss):
    return {name: value.item() for name, value in (loss.terms | loss.rates).items()}


def shifted(*amounts):
    return lambda images: images + torch.tensor(amounts).view(-1, 1, 1, 1)


LABELLED = batch([0.8], [[1.0, 0.0]])


def test_supervised_ignores_a_missing_label():
    labelled = batch([0.8, 0.3, 0.9], [[1.0, 0], [0, 1], [0, 0]])
    loss = method(supervised.Supervised).loss(labelled, None, 0)
    assert loss.total == pytest.approx(-(log(0.8) + log(0.7)) / 3)


def test_self_ensemble():
    made = method(self_ensemble.SelfEnsemble, shifted(0, 0.1, -0.2), weight=2)
    expected = {"supervised": -log(0.8), "consistency": 2 * 0.3**2}
    assert values(made.loss(LABELLED, batch([0.5]), 0)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("hyperparameters", "consistency", "mask_rate"),
    [({}, -log(0.6 * 0.7) / 3, 2 / 3), ({"threshold": 0.97, "weight": 3}, -log(0.7), 1 / 3)],
)
def test_fixmatch(monkeypatch, hyperparameters, consistency, mask_rate):
    monkeypatch.setattr(fixmatch, "randaugment", shifted(-0.36, 0, 0.28))
    monkeypatch.setattr(fixmatch, "cutout", lambda images: images)
    loss = method(fixmatch.FixMatch, **hyperparameters).loss(LABELLED, batch([0.96, 0.94, 0.02]), 0)
    expected = {"supervised": -log(0.8), "consistency": consistency, "mask_rate_gender": mask_rate}
    assert values(loss) == pytest.approx(expected)


def test_mixmatch(monkeypatch):
    monkeypatch.setattr(
        torch.distributions.Beta, "sample", lambda _, shape: torch.full(shape, 0.25)
    )
    monkeypatch.setattr(torch, "randperm", lambda *_, **__: torch.tensor([1, 2, 0]))
    loss = method(mixmatch.MixMatch, shifted(0, 0.1, -0.1)).loss(LABELLED, batch([0.6]), 250)
    guess = 0.6**2 / (0.6**2 + 0.4**2)
    image, target = 0.75 * 0.8 + 0.25 * 0.7, 0.75 + 0.25 * guess
    errors = (0.75 * 0.7 + 0.25 * 0.5 - guess, 0.75 * 0.5 + 0.25 * 0.8 - (0.75 * guess + 0.25))
    expected = (
        -target * log(image)
        - (1 - target) * log(1 - image)
        + 75 / 4 * sum(e**2 for e in errors) / 2
    )
    assert loss.total == pytest.approx(expected, rel=1e-5)


def test_noisy_student(monkeypatch):
    monkeypatch.setattr(noisy_student, "randaugment", shifted(-0.1, -0.1))
    student = method(noisy_student.NoisyStudent)
    assert student.loss(LABELLED, batch([0.5]), 0).total == pytest.approx(-log(0.8))
    student.stage, student.guesses = 1, torch.tensor([[0.9, 0.1]])
    expected = -(log(0.7) + 0.9 * log(0.4) + 0.1 * log(0.6)) / 2
    assert student.loss(LABELLED, batch([0.5]), 0).total == pytest.approx(expected)


def test_mixmatch_learns_batch_statistics_from_the_mixed_images_alone():
    made = method(mixmatch.MixMatch)
    made.network.norm = nn.BatchNorm2d(1)
    made.network.register_forward_pre_hook(lambda network, inputs: network.norm(*inputs).sigmoid())
    made.loss(LABELLED, batch([0.6, 0.3]), 0)
    assert made.network.norm.num_batches_tracked == 1


def bell(centre, deviation):
    return (-0.5 * ((torch.arange(101.0) - centre) / deviation) ** 2).softmax(dim=0)[None]


def test_disagreeing_on_age_costs_as_much_as_on_gender():
    gender = Heads([GENDER]).squared_error(torch.tensor([[0.7, 0.3]]), torch.tensor([[0.3, 0.7]]))
    # These two differ likewise on "older than 34?".
    assert Heads([AGE]).squared_error(bell(30, 8), bell(38.5, 8)) == pytest.approx(
        gender.item(), rel=0.05
    )


def test_a_good_models_age_is_sure_enough_for_a_pseudo_label():
    estimates = torch.cat([bell(5, 2), bell(35, 6), bell(70, 10), bell(35, 12), bell(50, 1000)])
    labels = Heads([AGE]).pseudo_labels(estimates, 0.95)
    assert labels.sum(dim=1).tolist() == pytest.approx([1, 1, 1, 0, 0])
    assert labels[:3].argmax(dim=1).tolist() == [5, 35, 70]
