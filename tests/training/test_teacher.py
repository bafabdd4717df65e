from dataclasses import replace

import pytest
import torch
from pictures import PORTRAIT, TINY, noise, save_noise, table
from safetensors.torch import load_file
from torch.nn import functional as F

import softbio
from softbio.core.tasks import GENDER
from softbio.data.crops import FaceCropper
from softbio.data.reading import read_dataset
from softbio.data.samples import Dataset
from softbio.runtime.model import Model
from softbio.training.engine.baselines import baseline_warnings
from softbio.training.engine.temperature import best_scale, share_shift
from softbio.training.methods.distill import Distill
from softbio.training.networks.heads import Heads
from softbio.training.teachers import cascade
from softbio.training.teachers.cascade import outlier_mask
from softbio.training.teachers.features import SLOW, FeatureCache
from softbio.training.teachers.probe import fit_probe, standardise
from softbio.training.teachers.shares import pool_shares
from softbio.training.teachers.targets import TeacherTargets
from softbio.training.teachers.workload import Workload

DISTILL = TINY | {"method": "distill", "task": "gender", "labels": 40, "batch": 16}


def crowd(count, separation):
    torch.manual_seed(0)
    truth, features = torch.arange(count) % 2, torch.randn(count, 40)
    features[:, :8] += separation * truth[:, None]
    return standardise(features, features), F.one_hot(truth).float()


def accuracy(probabilities, truth):
    return (probabilities.argmax(dim=1) == truth.argmax(dim=1)).float().mean()


def test_a_few_labels_do_not_spoil_a_good_prior():
    features, truth = crowd(1000, 0)
    prior = (3 * truth + torch.randn(1000, 2)).softmax(dim=1)
    probe = fit_probe(GENDER, [features[:20]], truth[:20], prior[:20])
    assert accuracy(probe([features], prior), truth) >= accuracy(prior, truth) - 0.005


def test_labels_that_agree_with_the_prior_leave_its_doubts_in_place():
    features, truth = crowd(400, 0)
    probe = fit_probe(GENDER, [features], truth, truth * 0.99 + 0.005)
    doubtful = torch.tensor([[0.7, 0.3]])
    assert 0.65 < probe([features[:1]], doubtful)[0, 0] < 0.9


def test_labels_overrule_a_wrong_prior():
    features, truth = crowd(1000, 2)
    prior = torch.tensor([0.95, 0.05]).expand(1000, 2)
    probe = fit_probe(GENDER, [features[:40]], truth[:40], prior[:40])
    assert accuracy(probe([features], prior), truth) > 0.95


def test_left_out_answers_do_not_see_their_label():
    features, truth = crowd(60, 0)
    probe = fit_probe(GENDER, [features], truth)
    assert accuracy(probe.leave_one_out, truth) < 0.65 < accuracy(probe([features]), truth)


def test_calibration_recovers_a_temperature():
    torch.manual_seed(0)
    logits = torch.randn(5000, 3) * 2
    truth = F.one_hot(torch.multinomial(logits.softmax(dim=1), 1)[:, 0]).float()
    assert best_scale(3 * logits, truth) == pytest.approx(1 / 3, rel=0.06)


def test_junk_is_found_unless_it_is_most_of_the_pool():
    torch.manual_seed(0)
    features, known = torch.randn(200, 128) + 3, torch.arange(200) < 20
    features[160:] -= 3
    assert outlier_mask(features, known).nonzero()[:, 0].tolist() == list(range(160, 200))
    features[20:160] -= 3
    assert not outlier_mask(features, known).any()


def test_the_student_learns_the_features_and_the_run_keeps_none(shapes, tmp_path, small_teachers):
    softbio.train(shapes, out=tmp_path, **DISTILL | {"steps": 150})
    losses = [float(row["loss_features"]) for row in table((tmp_path / "log.csv").read_text())]
    assert min(losses) < 0.8  # a projection that learned nothing would score 1 by itself
    assert set(load_file(tmp_path / "teacher.safetensors")) == {"targets", "weights"}
    assert b"projection" not in (tmp_path / "model.onnx").read_bytes()


def test_frozen_layers_stay_as_they_were(shapes, tmp_path, small_teachers, monkeypatch):
    monkeypatch.setattr(Distill, "default_recipe", replace(Distill.default_recipe, frozen_layers=2))
    runs = [softbio.train(shapes, out=tmp_path / str(n), **DISTILL | {"steps": n}) for n in (1, 9)]
    early, late = (load_file(run.folder / "checkpoint.safetensors") for run in runs)
    same = {name.rpartition(".")[0] for name in early if early[name].equal(late[name])}
    moved = {name.rpartition(".")[0] for name in early if not early[name].equal(late[name])}
    first = {f"module.method.network.backbone.conv1.{layer}" for layer in (0, 1)}
    assert {name for name in same - moved if "backbone" in name} == first


def test_a_run_that_gained_nothing_says_so():
    def warnings(teacher, balanced):
        errors = {"gender": {"labels": 100, "teacher": teacher, "labels_only": 0.2}}
        scores = {"gender": {"accuracy": balanced, "balanced_accuracy": balanced, "baseline": 0.5}}
        return baseline_warnings(
            {"teacher": {"errors": errors}, "scores": scores | {"tasks": ["gender"]}}
        )

    assert warnings(0.05, 0.93) == []
    assert "no better than --method supervised" in warnings(0.25, 0.93)[0]
    assert "constant answer" in warnings(0.05, 0.5)[1]


def test_with_vnni_the_slow_teacher_runs_in_int8_and_sees_the_same(monkeypatch):
    """Downloads that teacher."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    cropper, features = FaceCropper(Model("default").info.crop), []
    for vnni in (False, True):
        monkeypatch.setattr(torch.cpu, "get_capabilities", {"avx512_vnni": vnni}.copy)
        cache = FeatureCache(SLOW, cropper, [PORTRAIT], [bytes(vnni)], torch.device("cpu"))
        features.append(cache([0]))
    assert not torch.equal(*features)
    assert torch.cosine_similarity(*features) > 0.998


def test_the_real_teachers_need_no_labels(fairface, tmp_path):
    """Downloads both pretrained teachers."""
    samples = [sample for sample in read_dataset(fairface).samples if sample.split == "train"][:64]
    run = softbio.train(Dataset("some", samples), out=tmp_path, labels=0, steps=2, batch=8, size=32)
    female = torch.tensor([sample.gender == "female" for sample in samples])
    targets = TeacherTargets.load(run.folder / "teacher.safetensors").targets
    assert ((targets[:, 0] > 0.5) == female).float().mean() > 0.85
    ages = torch.tensor([sum(sample.age) / 2 for sample in samples])
    assert (targets[:, 2:] @ torch.arange(101.0) - ages).abs().mean() < 8


@pytest.mark.parametrize("labels_of_each", [(90, 10), (30, 30)], ids=["random", "evened out"])
def test_the_pools_shares_are_found_however_the_labels_were_drawn(labels_of_each):
    torch.manual_seed(0)

    def answers(counts):
        """A teacher that assumes even classes, and is too timid."""
        truth = torch.arange(2).repeat_interleave(torch.tensor(counts))
        evidence = 3 * (truth - 0.5) + torch.randn(len(truth))
        return F.pad(evidence[:, None], (1, 0)).softmax(dim=1), F.one_hot(truth).float()

    pool, _ = answers((1800, 200))
    assert pool[:, 1].mean() > 0.25
    assert pool_shares(pool, *answers(labels_of_each))[0][1] == pytest.approx(0.1, abs=0.06)


def test_an_error_in_the_shares_does_not_turn_a_sure_models_answers():
    torch.manual_seed(0)
    truth = F.one_hot((torch.arange(1000) < 440).long()).float()
    logits = 6 * truth + torch.randn(1000, 2)
    assert accuracy(logits + share_shift(logits, torch.tensor([0.49, 0.51])), truth) > 0.995


def test_the_slow_teacher_gets_the_faces_that_the_quick_answers_doubt(monkeypatch):
    features, truth = crowd(1000, 0)
    doubtful = torch.arange(1000) >= 900
    quick = torch.where(doubtful[:, None], 0.6 - 0.2 * truth, 0.02 + 0.96 * truth)
    monkeypatch.setattr(cascade, "prompt_answers", lambda slow, _: 0.01 + 0.98 * slow)
    labels = truth * (torch.arange(1000) < 20)[:, None]
    heads = Heads([GENDER])
    answers = cascade.label_pool(heads, features, truth.__getitem__, labels, 100, {GENDER: quick})
    assert answers.asked[20:].equal(doubtful[20:])
    assert accuracy(answers.probabilities, truth) == 1


def test_a_rare_class_is_not_over_called(tmp_path, small_teachers):
    """The pictures say nothing of the class, so every answer should be near its share."""
    lines = ["path,kind"]
    for number in range(200):
        save_noise(tmp_path / f"{number}.png", number)
        lines.append(f"{number}.png,{'' if number >= 100 else 'common' if number % 10 else 'rare'}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    options = DISTILL | {"task": "kind", "labels": None, "steps": 20}
    run = softbio.train(tmp_path / "labels.csv", out=tmp_path / "run", **options)
    predictor = softbio.Predictor(run, crops=True)
    rare = [predictor.predict(noise(n))[0].probabilities["kind"][1] for n in range(200, 260)]
    assert sum(rare) / len(rare) < 0.2


def test_few_labels_all_train_and_all_measure_the_error_rates(shapes, tmp_path, small_teachers):
    run = softbio.train(shapes, out=tmp_path, **DISTILL | {"steps": 2})
    assert run.metrics["images"]["labelled"] == 40
    rates = softbio.Predictor(run).model.info.gender_rates
    assert sum(total for _, total in rates.values()) == 40


def test_the_slow_teachers_share_follows_the_pool():
    budgets = [Workload.for_pool(n, False).slow_budget for n in (500, 8000, 40_000)]
    assert budgets == [0, 1000, 2500]
    assert Workload.for_pool(500, needs_prompts=True).slow_budget >= 500


def test_a_time_estimate_comes_before_the_teachers(
    cli, shapes, tmp_path, small_teachers, monkeypatch
):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(FeatureCache, "__call__", stop)
    flags = ("--labels", 40, "--backbone", "test_resnet", "--no-pretrained", "--size", 32)
    assert "This will take about" in cli("train", shapes, "--out", tmp_path, *flags).err
