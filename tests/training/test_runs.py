import ctypes
import errno
import inspect
import logging
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from pictures import TINY, make_set, scene, table
from PIL import Image

import softbio
from softbio.cli import learning
from softbio.media.geometry import FACE
from softbio.runs.folder import RunFolder
from softbio.training.engine.batches import Sampler

FLAGS = "--method supervised --backbone test_resnet --no-pretrained --size 32 --rate 0.003".split()  # noqa: SIM905


def test_a_run_learns_every_task_and_describes_itself(run):
    scores = run.metrics["scores"]
    assert min(scores["gender"]["accuracy"], scores["tint"]["accuracy"]) > 0.9
    assert scores["age"]["mae"] < 0.75 * scores["age"]["baseline"]
    assert scores["seen_in_training"] == 0
    assert {"settings.json", "split.csv", "log.csv", "curves.png"} <= {
        p.name for p in run.folder.iterdir()
    }
    info = softbio.Predictor(run).model.info
    assert [task.name for task in info.tasks] == ["gender", "age", "tint"]
    assert str(run.folder.parent).encode() not in run.model.read_bytes()


def test_hidden_and_test_labels_cannot_change_the_model(tmp_path):
    labels = make_set(tmp_path, 120)
    options = TINY | {"method": "self-ensemble", "steps": 5, "task": "gender", "labels": 20}
    first = softbio.train(labels, out=tmp_path / "a", **options)
    lines = ["path,gender,subject,split"]
    for row in table((first.folder / "split.csv").read_text()):
        assert bool(row["gender"]) == (row["role"] != "unlabelled")
        wrong = {"male": "female", "female": "male"}.get(row["gender"])
        cells = (wrong, "test") if row["role"] == "test" else (row["gender"], "train")
        lines.append(f"{row['path']},{cells[0]},{row['subject']},{cells[1]}")
    labels.write_text("\n".join(lines))
    second = softbio.train(labels, out=tmp_path / "b", **options)
    assert first.model.read_bytes() == second.model.read_bytes()


def test_copies_of_test_images_stay_out_of_the_pool(cli, tmp_path):
    labels = make_set(tmp_path, 60)
    shutil.copytree(tmp_path, pool := tmp_path / "pool")
    (pool / "bad.png").touch()
    done = cli(
        "train", labels, "--unlabeled", pool, "--out", tmp_path / "run", "--steps", 2, *FLAGS
    )
    records = RunFolder(tmp_path / "run").read_split()
    tested = {record.digest for record in records if record.role == "test"}
    assert {record.role for record in records if record.digest in tested} == {"test", "excluded"}
    assert table((tmp_path / "run/skipped.csv").read_text())[0]["reason"] == "empty file"
    assert done.code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--task", "race"], "does not predict ethnicity"),
        (["--task", "subject"], "does not identify people"),
        (["--task", "hat"], "the columns are"),
        (["--labels", "9999"], "only 192 training images"),
        (["--labels", "1", "--task", "gender"], "label another class"),
        (["--labels", "0"], "no training image has"),
        (["--method", "magic"], "choose from"),
        (["--backbone", "resnet81"], "such as resnet"),
        (["--steps", "0"], "--steps must be"),
        (["--device", "tpu"], "choose from: auto"),
        (["--set", "weight=1"], "no hyperparameter 'weight'; it has none"),
        (
            ["--method", "fixmatch", "--set", "threshold=2"],
            "threshold must be a number from 0 to 1",
        ),
        (["--method", "mixmatch", "--set", "views=1.5"], "views must be a whole number"),
        (["--method", "mixmatch", "--set", "views"], "views must be a whole number"),
        (["--align"], "no faces were found"),
    ],
)
def test_wrong_calls_end_in_one_line_and_leave_nothing(cli, shapes, tmp_path, arguments, message):
    done = cli("train", shapes, "--out", tmp_path / "run", *FLAGS, *arguments)
    assert done.code == 2
    assert message in done.err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_a_failed_download(cli, shapes, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route\nto the hub")

    monkeypatch.setattr(timm, "create_model", offline)
    done = cli("train", shapes, "--out", tmp_path / "run")
    assert done.code == 2
    assert "could not download" in done.err.splitlines()[-1]


def test_a_full_disk_loses_no_finished_work(cli, shapes, tmp_path, monkeypatch):
    command, write = ["train", shapes, "--out", tmp_path, "--steps", 20, *FLAGS], Path.write_bytes

    def full(path, data):
        write(path, data[:100] if (tmp_path / "checkpoint.safetensors").exists() else data)
        if path.stat().st_size == 100:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        done = cli(*command)
    assert (done.code, done.err.splitlines()[-1][-47:]) == (
        2,
        "checkpoint.safetensors: No space left on device",
    )
    assert not list(tmp_path.glob(".*"))
    assert cli(*command, "--resume").code == 0


def test_an_eye_model_trained_on_sideways_photos_works_on_photos(portrait, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for number in range(16):
        photo = scene(portrait // (1 + number % 2), [(20 * number, 7 * number)])
        (folder := tmp_path / "photos" / ("bright", "dim")[number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(np.rot90(photo)).save(folder / f"{number}.jpg", exif=exif)
    options = TINY | {"size": 64, "steps": 60, "batch": 8, "augment": "none"}
    predictor = softbio.Predictor(
        softbio.train(tmp_path / "photos", out=tmp_path / "run", region="eyes", **options)
    )
    assert (predictor.model.info.crop.height, predictor.model.info.crop.width) == (32, 64)
    assert [predictor.predict(portrait // n)[0].classes["class"][0] for n in (1, 2)] == [
        "bright",
        "dim",
    ]


def test_starting_from_the_bundled_model(fairface, tmp_path):
    run = softbio.train(
        fairface, out=tmp_path, init="default", method="supervised", labels=200, steps=5
    )
    assert run.metrics["scores"]["gender"]["accuracy"] > 0.88
    assert np.abs(np.subtract(softbio.Predictor(run).model.info.crop.landmarks, FACE)).max() < 0.07


def test_two_processes_agree_with_one(shapes, run, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
    ]
    command = ["-m", "softbio", "train", shapes, "--out", tmp_path, "--steps", "150", *FLAGS]
    subprocess.run(
        [*launch, *command, *(f"--task={t}" for t in ("gender", "age", "tint"))],
        check=True,
        timeout=300,
    )
    assert (tmp_path / "split.csv").read_text() == (run.folder / "split.csv").read_text()
    one, two = (
        [r.faces[0] for r in softbio.predict(shapes.parent, softbio.Predictor(m, crops=True))]
        for m in (run, tmp_path)
    )
    assert np.mean([a.gender == b.gender for a, b in zip(one, two, strict=True)]) > 0.97
    assert np.corrcoef([face.age for face in one], [face.age for face in two])[0, 1] > 0.9


def test_processes_shard_each_batch():
    sampler = Sampler(torch.arange(50), (0,))
    shards = [sampler.take(3, 16, rank, 2) for rank in (0, 1)]
    assert torch.equal(torch.stack(shards, dim=1).flatten(), sampler.take(3, 16))
    assert sorted(sampler.take(1, 50).tolist()) == list(range(50))


def test_a_library_call_leaves_the_host_as_it_was(shapes, tmp_path, monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda *_, **__: pytest.fail("the allocator was tuned"))
    root, state = logging.getLogger(), torch.get_rng_state()
    before = (root.level, list(root.handlers))
    softbio.train(shapes, out=tmp_path, **TINY | {"steps": 2})
    assert (root.level, root.handlers) == before
    assert torch.get_rng_state().equal(state)


def test_the_command_and_the_function_take_the_same_options():
    keywords = set(inspect.signature(softbio.train).parameters)
    assert set(inspect.signature(learning.train).parameters) == keywords | {"context"}
    assert [name for name in keywords if f"{name}: " not in softbio.train.__doc__] == []
