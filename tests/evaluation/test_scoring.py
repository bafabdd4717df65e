import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

import softbio
from softbio.data.reading import read_dataset
from softbio.evaluation.intervals import mean_interval, paired_p_value
from softbio.runs.folder import RunFolder


def test_metrics_equal_scikit_learn(shapes, tmp_path):
    samples, random = read_dataset(shapes).samples, np.random.default_rng(0)
    female, ages = (
        np.array([s.gender == "female" for s in samples]),
        np.array([s.age[0] for s in samples]),
    )
    p = np.clip(0.45 + 0.3 * female + random.normal(0, 0.25, 240), 0, 1)
    guessed = np.abs(ages + random.normal(0, 9, 240)).round(1)
    rows = [
        f"{s.path};{p_female};{age}" for s, p_female, age in zip(samples, p, guessed, strict=True)
    ]
    (other := tmp_path / "other.csv").write_text("\n".join(["source;p_female;age", *rows[:-10]]))
    scores = softbio.evaluate(shapes, predictions=other, by="tint")
    gender, age = scores["gender"], scores["age"]
    female, said, ages, guessed = female[:-10], p[:-10] >= 0.5, ages[:-10], guessed[:-10]
    assert (gender["n"], gender["missed"]) == (230, 10)
    assert gender["accuracy"] == pytest.approx(metrics.accuracy_score(female, said))
    assert gender["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(female, said)
    )
    assert [gender["mcr"], gender["fcr"]] == pytest.approx(
        metrics.recall_score(female, said, average=None)
    )
    assert gender["confusion"]["counts"] == metrics.confusion_matrix(~female, ~said).tolist()
    assert age["mae"] == pytest.approx(metrics.mean_absolute_error(ages, guessed))
    bands = [np.digitize(values, [3, 10, 20, 30, 40, 50, 60, 70]) for values in (ages, guessed)]
    assert age["exact"] == pytest.approx(metrics.accuracy_score(*bands))
    assert age["one_off"] == pytest.approx(np.mean(np.abs(bands[0] - bands[1]) <= 1))
    assert gender["by"]["tint"][0]["accuracy"] <= gender["by"]["tint"][1]["accuracy"]


def test_intervals_resample_subjects():
    right = np.arange(1000) < 800
    assert mean_interval(right, np.arange(1000)) == pytest.approx([0.775, 0.825], abs=0.004)
    assert mean_interval(right, np.arange(1000) // 10) == pytest.approx([0.72, 0.88], abs=0.015)
    assert mean_interval(np.ones(20, bool), np.arange(20)) == pytest.approx([0.839, 1], abs=0.001)


def test_the_paired_test_matches_the_exact_sign_test():
    differences = np.array([1.0] * 15 + [-1.0] * 5 + [0.0] * 80)
    assert paired_p_value(differences, np.arange(100)) == pytest.approx(0.0414, abs=0.012)


def test_the_run_decides_the_split_and_leaks_are_told(cli, shapes, run, tmp_path):
    command = ["evaluate", shapes, "--model", run.folder, "--crops", "--json"]
    assert (
        json.loads(cli(*command, "--split", "test").out)["gender"]
        == run.metrics["scores"]["gender"]
    )
    assert "met 192 of these images" in cli(*command, "--split", "all").err
    trained = next(r for r in RunFolder(run).read_split() if r.role == "labelled")
    (tmp_path / "male").mkdir()
    Image.open(trained.path).resize((64, 64)).save(tmp_path / "male/copy.jpg", quality=95)
    assert softbio.evaluate(tmp_path, run, crops=True)["seen_in_training"] == 1


def test_the_report_is_self_contained_and_keeps_text_as_text(cli, shapes, run, tmp_path):
    shutil.copytree(shapes.parent, tmp_path / "data")
    labels, page = tmp_path / "data/labels.csv", tmp_path / "report.html"
    labels.write_text(labels.read_text().replace("red", "<script>$x^$</script>"))
    command = [
        "evaluate",
        labels,
        "--model",
        run.folder,
        "--model",
        "tiny",
        "--crops",
        "--by",
        "tint",
        "--report",
        page,
    ]
    assert "Paired test" in cli(*command).out
    text = page.read_text()
    assert "&lt;script&gt;$x^$" in text
    assert not any(word in text for word in ("<script", "://", "image/jpeg"))
    assert cli(*command, "--thumbnails").code == 0
    assert "image/jpeg" in page.read_text()


def test_wrong_calls(cli, shapes):
    assert "add --crops" in cli("evaluate", shapes).err
    assert "choose from: gender, age" in cli("evaluate", shapes, "--by", "hat").err


@pytest.mark.parametrize("scale", [1e-6, 0.027, 100])
def test_small_differences_are_not_rounded_away(scale):
    differences, subjects = (
        np.random.default_rng(0).uniform(0.5, 1.5, 2000) * scale,
        np.arange(2000),
    )
    assert paired_p_value(differences, subjects) < 0.001
    half = 1.96 * differences.std() / 2000**0.5
    expected = [differences.mean() - half, differences.mean() + half]
    assert mean_interval(differences, subjects) == pytest.approx(expected, rel=0.002)


def test_an_exported_model_is_scored_on_its_runs_test_split(cli, shapes, run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    (folder / "export").mkdir(exist_ok=True)
    exported = shutil.copy(run.model, folder / "export")
    scores = softbio.evaluate(shapes, exported, crops=True)
    assert (scores["split"], scores["images"], scores["seen_in_training"]) == ("test", 48, 0)


def test_a_model_away_from_its_run_says_so_whatever_lies_beside_it(cli, shapes, run, tmp_path):
    (tmp_path / "split.csv").write_text("name,fold\na,1\n")
    done = cli("evaluate", shapes, "--crops", "--model", shutil.copy(run.model, tmp_path))
    assert done.code == 0
    assert "cannot tell whether it was trained on these" in done.err
