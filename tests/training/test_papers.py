from dataclasses import replace

import numpy as np
import pytest
import torch
from pictures import TINY, noise
from PIL import Image
from safetensors.torch import load_file

import softbio
from softbio.core.tasks import GENDER
from softbio.data.reading import read_dataset
from softbio.experiments import catalogue, protocols, runner
from softbio.experiments.declaration import Fold
from softbio.experiments.tables import Outcome, write_results
from softbio.runs.folder import RunFolder
from softbio.training.augment.policies import AUGMENTATIONS, PAPER_CENTRE
from softbio.training.methods.transfer import Transfer
from softbio.training.networks.backbones import layers_in_order
from softbio.training.networks.keras_layers import keras_layers, top_modules
from softbio.training.networks.model_file import load_network
from softbio.training.networks.network import Architecture, Network


def count(module):
    return sum(value.numel() for value in module.parameters())


def test_paper_a_network():
    network = Network(Architecture("paper-cnn", PAPER_CENTRE), [GENDER], (144, 144))
    stages = network.backbone.stages
    assert [*map(count, stages), count(network.linears)] == [
        288,
        9280,
        55488,
        221568,
        295424,
        295424,
        256,
    ]
    assert count(network) == 877_728
    shapes = [tuple(stages[: n + 1](torch.zeros(1, 1, 128, 128)).shape[1:3]) for n in range(6)]
    assert shapes == [(32, 128), (32, 64), (64, 32), (128, 16), (128, 8), (128, 1)]
    images = torch.rand(2, 3, 144, 144)
    assert torch.equal(network.centre(images), images[..., 8:136, 8:136])
    assert AUGMENTATIONS["paper"](images).shape == (2, 3, 128, 128)


@pytest.mark.parametrize(
    ("backbone", "parameters", "layers", "top"),
    [("vgg16", 14_715_201, 19, 9), ("mobilenetv3_small_100", 1_530_993, 235, 115)],
)
def test_paper_b_networks(backbone, parameters, layers, top):
    network = Network(Architecture(backbone, single_logit=True), [GENDER], (80, 80))
    statistics = sum(value.numel() for name, value in network.named_buffers() if "running" in name)
    assert count(network) + statistics == parameters
    stack = layers_in_order(network.backbone, (80, 80))
    assert len(keras_layers(stack)) == layers
    assert top_modules(stack, None) == top_modules(stack, top)


def test_transfer_freezes_and_reuses(shapes, tmp_path, monkeypatch):
    options = TINY | {"method": "transfer", "task": "gender", "steps": 20, "unfreeze": 8}
    reused = load_file(
        softbio.train(shapes, out=tmp_path / "a", **options).folder / "checkpoint.safetensors"
    )
    assert not reused["module.method.network.backbone.bn1.running_mean"].any()
    assert reused["module.method.network.backbone.layer4.0.bn2.running_mean"].any()
    assert any(name.endswith("max_exp_avg_sq") for name in reused)

    monkeypatch.setitem(AUGMENTATIONS, "same", AUGMENTATIONS["none"])
    monkeypatch.setattr(Transfer, "_store", None)
    run = softbio.train(shapes, out=tmp_path / "b", augment="same", **options)
    for name, value in load_file(run.folder / "checkpoint.safetensors").items():
        if name.startswith("module"):
            torch.testing.assert_close(value, reused[name], atol=1e-4, rtol=1e-3)


def test_protocols(shapes):
    dataset = read_dataset(shapes)
    sides = [
        {s.subject: s.split for s in protocols.subject_batches(dataset, n).dataset.samples}
        for n in (0, 1)
    ]
    assert sides[0] != sides[1]
    assert list(sides[0].values()).count("test") in (21, 22, 23, 24)  # 3/11 of 80 subjects
    folds = [protocols.age_folds(dataset, n).dataset.samples for n in range(5)]
    assert all([s.split for s in same].count("test") == 1 for same in zip(*folds, strict=True))


def test_full_budget_counts_epochs(shapes):
    fold = protocols.seventy_thirty(read_dataset(shapes), 0)
    options = runner.cell_options(catalogue.EXPERIMENTS["b-curves"].cells[0], fold, short=False)
    assert options["steps"] == round(50 * 240 * 0.7 / 32)


@pytest.mark.parametrize(
    ("name", "figure"), [("a-adience", "55.55"), ("a-ocular", "69.51"), ("b-sizes", "MB")]
)
def test_reproduce_writes_a_table_and_resumes(cli, shapes, tmp_path, monkeypatch, name, figure):
    experiment = catalogue.EXPERIMENTS[name]
    small = {"steps": 2, "size": 36, "batch": 4, "pretrained": False}
    cells = [c for c in experiment.cells if c.row in ("self-ensemble", "MobileNetV3")][:1]
    monkeypatch.setitem(
        catalogue.EXPERIMENTS, name, replace(experiment, cells=(replace(cells[0], cpu=small),))
    )
    first = cli("reproduce", name, "--data", shapes, "--out", tmp_path)
    assert figure in first.out
    assert "steps 2" in (tmp_path / f"{name}-csv-cpu.md").read_text()
    assert (tmp_path / f"{name}-csv-cpu.png").exists()
    assert "training into" in first.err
    assert "training into" not in cli("reproduce", name, "--data", shapes, "--out", tmp_path).err
    assert all(listed in cli("reproduce").out for listed in catalogue.EXPERIMENTS)


def test_paper_a_resizes_without_cropping(tmp_path):
    """The class shows only at the ends of a tall picture, which a central square leaves out."""
    for number in range(40):
        pixels = np.array(noise(number, (32, 96)))
        pixels[:24] = pixels[-24:] = 255 * (number % 2)
        (folder := tmp_path / "images" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    options = {"method": "supervised", "backbone": "paper-cnn", "size": 36, "steps": 25, "batch": 8}
    run = softbio.train(tmp_path / "images", out=tmp_path / "run", **options)
    network, info = load_network(run)
    assert ((info.crop.height, info.crop.width), network.shape) == ((108, 36), (32, 32))
    assert run.metrics["scores"]["class"]["accuracy"] == 1


def test_only_self_ensemble_halves_adiences_labels(shapes):
    fold = protocols.age_folds(read_dataset(shapes), 0)
    cells = catalogue.EXPERIMENTS["a-adience"].cells
    labels = {c.row: runner.cell_options(c, fold, short=False).get("labels") for c in cells}
    training = sum(sample.split == "train" for sample in fold.dataset.samples)
    assert labels == {"supervised": None, "self-ensemble": training // 2}


def test_the_deviation_over_folds_is_the_populations(shapes, tmp_path):
    runs = [RunFolder(tmp_path / str(number)) for number in range(2)]
    for run, accuracy in zip(runs, (0.5, 0.6), strict=True):
        run.write_metrics(
            {"scores": {"gender": dict.fromkeys(("accuracy", "mcr", "fcr"), accuracy)}}
        )
    experiment, fold = catalogue.EXPERIMENTS["a-ocular"], Fold(read_dataset(shapes))
    outcomes = [Outcome(experiment.cells[0], runs)]
    assert "55.00 ± 5.00" in write_results(tmp_path / "table", experiment, [fold], outcomes, True)
