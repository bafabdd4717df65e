import json
import shutil
from pathlib import Path

import pytest

from softbio import SoftbioError
from softbio.data.samples import Sample
from softbio.data.splits import Entry
from softbio.runs.folder import RunFolder
from softbio.runs.migrations import FORMAT

STORED = sorted(Path(__file__).parent.glob("format-*"))


def test_a_split_comes_back_as_it_was_written(tmp_path):
    samples = [
        Sample("/é,1.png", "female", (30, 39), "-7", "train", {"tint": "=red"}),
        Sample("/2.png", None, (70, 100), None, "test"),
    ]
    run = RunFolder(tmp_path)
    entries = [Entry(samples[0], b"\x01", 0, "labelled"), Entry(samples[1], b"\x02", 1, "test")]
    run.write_split(entries, ["gender", "age", "tint"])
    records = run.read_split()
    assert [record.sample() for record in records] == samples
    assert [(r.digest, r.trained_on) for r in records] == [(b"\x01", True), (b"\x02", False)]


def test_a_model_finds_its_run_and_no_other(tmp_path):
    run = RunFolder(shutil.copytree(STORED[-1], tmp_path / "run"))
    for model in (run.model_file, run.export_folder / "model-int8.onnx"):
        assert RunFolder.of_model(model).path == run.path
    assert RunFolder.of_model(run.path / "other" / "model.onnx") is None
    run.split_file.write_text("image,fold\na.jpg,1\n")
    assert RunFolder.of_model(run.model_file) is None


def test_the_lock_admits_one_writer_and_leaves_nothing(tmp_path):
    run = RunFolder(tmp_path / "run")
    with run.lock():
        for _ in range(2):  # the first refusal must not free the lock
            with pytest.raises(SoftbioError, match="another training"), RunFolder(run).lock():
                pass
    assert not run.path.exists()


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_every_format_is_read_whole(stored):
    run = RunFolder(stored)
    assert run.read_settings().keys() == RunFolder(STORED[-1]).read_settings().keys()
    assert len(run.read_split()) == sum(run.read_metrics()["images"].values())


def test_there_is_a_stored_run_of_each_format():
    assert [path.name for path in STORED] == [f"format-{n + 1}" for n in range(FORMAT)]


@pytest.mark.parametrize(
    ("text", "message"),
    [(json.dumps({"format": FORMAT + 1}), "newer softbio"), ("{", "damaged"), ("[]", "damaged")],
)
def test_settings_that_cannot_be_read_say_why(tmp_path, text, message):
    (tmp_path / "settings.json").write_text(text)
    with pytest.raises(SoftbioError, match=message):
        RunFolder(tmp_path).read_settings()
