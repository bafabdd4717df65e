import json
import shutil
import subprocess
import sys

import pytest
from pictures import PORTRAIT, save_noise, table
from PIL import Image

import softbio
from softbio.faces.demo import SAMPLE_PICTURE
from softbio.runtime.names import find_model


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "holiday [2]"
    save_noise(folder / "wall.png", 0)
    for name in ("a.JPG", "день 2/a.JPG", "=1+1.jpg"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(PORTRAIT, folder / name)
    for name in ("._a.jpg", "Thumbs.db", "notes.txt", "empty.jpg"):
        (folder / name).touch()
    return folder


def test_a_folder_with_a_bad_file(cli, photos):
    done = cli("predict", photos)
    assert done.out.startswith(
        "source,status,face,x,y,width,height,gender,p_female,age,age_low,age_high\n"
    )
    rows = table(done.out)
    assert [row["status"] for row in rows] == ["ok", "ok", "unreadable", "no_face", "ok"]
    assert rows[3]["gender"] == rows[3]["age"] == ""
    assert int(rows[0]["age_low"]) < float(rows[0]["age"]) < int(rows[0]["age_high"])
    assert done.code == 1
    assert "empty.jpg: empty file" in done.err


def test_demo(cli, tmp_path):
    rows = table(cli("demo", "--picture", tmp_path / "demo.jpg").out)
    assert [row["gender"] for row in rows] == ["female", "male", "female", "male"]
    assert [float(row["age"]) for row in rows] == pytest.approx([25, 55, 6, 25], abs=10)
    assert Image.open(tmp_path / "demo.jpg").size == Image.open(SAMPLE_PICTURE).size


def test_the_limits_are_flags(cli):
    for flag, value in (("--min-face", 600), ("--min-score", 1)):
        assert table(cli("predict", PORTRAIT, flag, value).out)[0]["status"] == "no_face"


def test_a_formula_stays_text(cli, photos, monkeypatch):
    monkeypatch.chdir(photos)
    assert table(cli("predict", "=*.jpg").out)[0]["source"] == "'=1+1.jpg"
    assert cli("predict", "=1+1.jpg", "--output", "out.jsonl").code == 0
    assert json.loads((photos / "out.jsonl").read_text())["source"] == "=1+1.jpg"


def test_output_replaces_only_earlier_output(cli, photos):
    (labels := photos / "labels.csv").write_text("path,gender\n")
    assert cli("predict", photos / "a.JPG", "--output", labels).code == 2
    assert labels.read_text() == "path,gender\n"
    assert [cli("predict", photos / "a.JPG", "--output", "new.csv").code for _ in range(2)] == [
        0,
        0,
    ]


def test_annotating_in_place_keeps_the_originals(cli, photos):
    first = cli("predict", photos, "--annotate", photos)
    assert cli("predict", photos, "--annotate", photos).out == first.out
    assert (photos / "a.JPG").read_bytes() == PORTRAIT.read_bytes()
    assert Image.open(photos / "день 2/a.JPG.softbio.jpg").size == (512, 600)


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty"])
def test_a_damaged_model_is_named(cli, photos, damage):
    data = bytearray(find_model("tiny").read_bytes())
    data[len(data) // 2] ^= 1
    (model := photos / "broken.onnx").write_bytes(
        {"cut": data[:9999], "flipped": data, "empty": b""}[damage]
    )
    done = cli("predict", photos, "--model", model)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert "broken.onnx is damaged" in done.err


def test_wrong_calls(cli, photos):
    assert cli("predict", "nothing*.jpg").code == 2
    assert cli("predict", photos, "--model", "huge").code == 2
    assert "YuNet" in cli("predict", photos, "--detector", find_model("tiny")).err


def test_a_model_of_unknown_framing_needs_crops(cli, run, photos):
    assert "--crops" in cli("predict", photos, "--model", run.folder).err
    (row,) = table(cli("predict", photos / "wall.png", "--model", run.folder, "--crops").out)
    assert row["tint"] in ("red", "blue")
    assert 0.5 <= float(row["p_tint"]) <= 1


def test_predicting_loads_no_torch_and_no_telemetry():
    code = (
        "import os, sys, softbio; softbio.Predictor().predict(sys.argv[1]);"
        "print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code, PORTRAIT]).split() == [
        b"False",
        b"1",
    ]


def test_a_missing_extra_is_named(cli, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    for name in [name for name in sys.modules if name.startswith("softbio.training")]:
        monkeypatch.delitem(sys.modules, name)
    done = cli("train", tmp_path, "--out", tmp_path / "run")
    assert done.code == 2
    assert 'pip install ".[train]"' in done.err


@pytest.mark.parametrize(("model", "accuracy", "mae"), [("default", 0.9, 5.8), ("tiny", 0.86, 6.8)])
@pytest.mark.parametrize("crops", [True, False])
def test_bundled_models_on_real_faces(fairface, model, accuracy, mae, crops):
    scores = softbio.evaluate(fairface, model, crops=crops)
    assert scores["gender"]["accuracy_with_missed"] > accuracy
    assert abs(scores["gender"]["mcr"] - scores["gender"]["fcr"]) < 0.05
    assert scores["age"]["mae"] < mae
    assert {group["group"]: group["mae"] for group in scores["age"]["by"]["age"]}["0-2"] < 6
