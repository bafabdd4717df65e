"""`distill` on real faces, where the bundled model is both a teacher and the student's start."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from pictures import save_noise
from PIL import Image

import softbio
from softbio.data.reading import read_dataset
from softbio.data.samples import Dataset, Sample
from softbio.runtime.model import Model
from softbio.training.networks.model_file import load_network
from softbio.training.teachers import workload
from softbio.training.teachers.targets import TeacherTargets

BRIEF = {"labels": 0, "steps": 2, "batch": 8, "task": "gender"}


@pytest.fixture(autouse=True)
def no_slow_teacher(small_teachers, monkeypatch):
    monkeypatch.setattr(workload, "SLOW_LEAST_WITH_PROMPTS", 0)
    monkeypatch.setattr(workload, "SLOW_SHARE", 0)


@pytest.fixture(scope="module")
def adults(fairface):
    samples = [s for s in read_dataset(fairface).samples if s.split == "train" and s.age[0] >= 20]
    return samples[:80]


@pytest.fixture(scope="module")
def loose(adults, tmp_path_factory):
    """Each face low in a grey picture twice as wide."""
    folder, samples = tmp_path_factory.mktemp("loose"), []
    for number, sample in enumerate(adults):
        picture = Image.new("RGB", (448, 448), "grey")
        picture.paste(Image.open(sample.path), (112, 200))
        picture.save(path := folder / f"{number}.jpg")
        samples.append(replace(sample, path=str(path)))
    return samples


def female(samples):
    return np.array([sample.gender == "female" for sample in samples])


def p_female(model, samples):
    results = softbio.Predictor(model, crops=True).predict_many(s.path for s in samples)
    return np.array([result.faces[0].p_female for result in results])


@pytest.mark.parametrize("region", ["face", "eyes"])
def test_the_bundled_model_labels_whole_faces_and_leaves_out_junk(region, loose, tmp_path):
    save_noise(junk := tmp_path / "junk.jpg", 0)
    data = Dataset("faces", [*loose, Sample(str(junk))])
    run = softbio.train(data, out=tmp_path / "run", region=region, **BRIEF)
    taught = TeacherTargets.load(run.folder / "teacher.safetensors")
    used = taught.weights[:-1].numpy() > 0
    assert used.mean() > 0.9
    assert ((taught.targets[:-1, 0] > 0.5).numpy() == female(loose))[used].mean() > 0.9
    assert taught.weights[-1] == 0


def test_loose_crops_are_seen_through_a_window_that_the_model_keeps(adults, loose, tmp_path):
    options = BRIEF | {"align": False, "rate": 1e-6}
    run = softbio.train(Dataset("loose", loose), out=tmp_path / "first", **options)
    network, info = load_network(run.model)
    assert info.training["architecture"]["window"] == pytest.approx([0.25, 0.446, 0.5], abs=0.04)
    assert network.shape == (96, 96)
    answers = p_female(run, loose)
    assert np.abs(answers - p_female("default", adults)).mean() < 0.06
    images = np.stack([info.crop.fit(np.asarray(Image.open(s.path))) for s in loose[:8]])
    logits = network(network.centre(torch.from_numpy(images).permute(0, 3, 1, 2) / 255))
    assert logits.softmax(dim=1)[:, 0].tolist() == pytest.approx(answers[:8], abs=0.01)

    again = softbio.train(Dataset("loose", loose), out=tmp_path / "again", init=run, **options)
    assert Model(again).info.crop.width == pytest.approx(info.crop.width, abs=2)
    tight = softbio.train(Dataset("tight", adults), out=tmp_path / "tight", init=run, **options)
    assert Model(tight).info.crop.width == 96
