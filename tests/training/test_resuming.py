import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest
import torch
from pictures import TINY, make_set, scene, table
from PIL import Image
from safetensors.torch import load_file

import softbio
from softbio.core.tables import write_csv
from softbio.data.crops import FaceCropper
from softbio.data.fingerprints import fingerprint_all
from softbio.runs.folder import RunFolder
from softbio.training.engine import checkpoint
from softbio.training.engine.batches import Pixels

FLAGS = "--method supervised --backbone test_resnet --no-pretrained --size 32 --rate 0.003".split()  # noqa: SIM905
STORED = sorted((Path(__file__).parents[1] / "runs").glob("format-*"))


def test_a_run_has_one_writer_and_survives_a_kill(cli, shapes, tmp_path):
    arguments = ["train", shapes, "--steps", "120", "--batch", "8", *FLAGS, "--out", tmp_path / "a"]
    process = subprocess.Popen([sys.executable, "-m", "softbio", *arguments])
    while process.poll() is None and not (tmp_path / "a/checkpoint.safetensors").exists():
        time.sleep(0.01)
    second = cli(*arguments, "--resume")
    process.kill()
    assert process.wait() == -9
    assert "another training is writing" in second.err
    whole = softbio.train(shapes, out=tmp_path / "b", **TINY | {"steps": 120, "batch": 8})
    resumed = softbio.train(out=tmp_path / "a", resume=True)
    assert resumed.model.read_bytes() == whole.model.read_bytes()


def test_ctrl_c_says_how_to_resume(cli, shapes, tmp_path, monkeypatch, interrupt):
    interrupt(monkeypatch, 1)
    done = cli("train", shapes, "--out", tmp_path, *FLAGS)
    assert done.code == 130
    assert "--resume" in done.err.splitlines()[-1]


def test_options_cannot_change(cli, shapes, tmp_path):
    command = ["train", shapes, "--out", tmp_path, "--steps", 2, *FLAGS, "--method", "fixmatch"]
    assert cli(*command, "--seed", 1, "--batch", 2, "--set", "weight=2").code == 0
    assert "already exists; add --resume" in cli(*command).err
    for change in ("--seed 0", "--method distill", "--pretrained", "--set weight=1", "--labels 9"):
        assert "began with" in cli(*command, "--resume", *change.split()).err
    assert cli(*command, "--resume", "--set", "weight=2.0", "--augment", "shift").code == 0


@pytest.mark.parametrize("finished", [True, False])
def test_images_and_labels_cannot_change(tmp_path, finished):
    labels, run = make_set(tmp_path, 30), RunFolder(tmp_path / "run")
    original = labels.read_text().replace("\n0.png,male", "\n0.png,")
    labels.write_text(original)
    softbio.train(labels, out=run, task="gender", **TINY | {"steps": 2})
    if not finished:
        run.metrics_file.unlink()
    by_role = {record.role: record for record in run.read_split()}
    edits = [
        original.replace("\n0.png,", "\n0.png,male"),
        original.rpartition("29.png")[0],
        original.replace(f",{by_role['labelled'].subject},", f",{by_role['test'].subject},"),
    ]
    for record in (by_role["labelled"], by_role["test"]):
        name, gender = Path(record.path).name, record.labels["gender"]
        other = {"male": "female", "female": "male"}[gender]
        edits.append(original.replace(f"\n{name},{gender}", f"\n{name},{other}"))
    for edited in edits:
        labels.write_text(edited)
        with pytest.raises(softbio.SoftbioError, match="have changed"):
            softbio.train(out=run, resume=True)
    header, *lines = original.splitlines()
    labels.write_text("\n".join([header, *reversed(lines)]))  # sorting the file changes nothing
    assert softbio.train(out=run, resume=True).metrics["split"] == "test"


def test_a_face_that_is_now_missed_is_not_learned_as_black(
    portrait, tmp_path, monkeypatch, interrupt
):
    for number in range(12):
        photo = scene(portrait // (1 + number % 2), [(25 * number, 9 * number)])
        (folder := tmp_path / "photos" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo).save(folder / f"{number}.jpg")
    options = TINY | {"steps": 6, "batch": 4, "test_share": 0}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, 0)
        softbio.train(tmp_path / "photos", out=tmp_path / "run", **options)
    assert RunFolder(tmp_path / "run").read_settings()["align"]  # decided from the images
    cut, read, seen = FaceCropper.__call__, Pixels.__getitem__, []
    monkeypatch.setenv("SOFTBIO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(FaceCropper, "__call__", lambda c, p: None if "3.jpg" in p else cut(c, p))
    monkeypatch.setattr(Pixels, "__getitem__", lambda p, i: seen.append(read(p, i)) or seen[-1])
    softbio.train(out=tmp_path / "run", resume=True)
    assert torch.cat(seen).flatten(1).any(dim=1).all()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_loaded_checkpoint_is_not_left_mapped(tmp_path):
    """Windows cannot replace a file that is mapped."""
    module, path = torch.nn.Linear(2, 2), tmp_path / "checkpoint.safetensors"
    optimizer = torch.optim.AdamW(module.parameters())
    module(torch.ones(2)).sum().backward()
    optimizer.step()
    checkpoint.save(path, 1, module, optimizer)
    checkpoint.load(path, module, optimizer)
    assert str(path) not in Path("/proc/self/maps").read_text()


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def stored_run(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the stored runs name their images relative to this
    return RunFolder(shutil.copytree(request.param, tmp_path / "run"))


def test_a_stored_run_opens_without_its_images(stored_run, tmp_path):
    run = softbio.train(out=stored_run, resume=True)
    make_set(tmp_path, 2)
    faces = [softbio.Predictor(run, crops=True).predict(f"{n}.png")[0] for n in (0, 1)]
    assert [face.gender for face in faces] == ["male", "female"]


def test_a_stored_checkpoint_gives_its_model_and_trains_on(stored_run, tmp_path):
    def weights():
        tensors = onnx.load(stored_run.model_file).graph.initializer
        return {t.name: t.raw_data for t in tensors if "backbone" in t.name}

    (tmp_path / "shapes").mkdir()
    make_set(tmp_path / "shapes", 60)
    lines = table(stored_run.split_file.read_text())
    fingerprints, _ = fingerprint_all([line["path"] for line in lines])
    for line in lines:  # another zlib writes the same pixels as other bytes
        line["digest"] = fingerprints[line["path"]].digest.hex()
    write_csv(stored_run.split_file, list(lines[0]), [list(line.values()) for line in lines])
    before, log = weights(), table(stored_run.log_file.read_text())
    stored_run.metrics_file.unlink()
    softbio.train(out=stored_run, resume=True)
    assert weights() == before

    stored_run.metrics_file.unlink()
    settings = json.loads(stored_run.settings_file.read_text())
    stored_run.settings_file.write_text(json.dumps(settings | {"steps": 65}))
    assert softbio.train(out=stored_run, resume=True).metrics["scores"]["gender"]["accuracy"] > 0.9
    assert weights() != before
    assert load_file(stored_run.checkpoint_file)["optimizer.0.step"] == 65
    losses = [point["loss"] for point in table(stored_run.log_file.read_text())]
    assert losses[:-1] == [point["loss"] for point in log]
