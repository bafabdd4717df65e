"""One suite over every registered method."""

import pytest
from pictures import TINY

import softbio
from softbio.training.engine import loop
from softbio.training.methods import METHODS

pytestmark = pytest.mark.usefixtures("small_teachers")
EXTRA = {
    "fixmatch": {"batch": 8, "rate": 0.03},
    "transfer": {"rate": 0.03, "labels": 160},
    "noisy-student": {"batch": 16},
}


@pytest.fixture(params=METHODS)
def options(request, run):
    method = request.param
    tasks = (
        {"teacher": run, "task": ["gender", "age", "tint"]}
        if method == "mimic"
        else {"task": "gender"}
    )
    return TINY | {"method": method, "labels": 40, "batch": 16} | tasks | EXTRA.get(method, {})


def test_it_learns(shapes, tmp_path, options):
    run = softbio.train(shapes, out=tmp_path, **options | {"steps": 150})
    assert softbio.evaluate(shapes, run, crops=True)["gender"]["accuracy"] >= 0.9


@pytest.mark.parametrize("stop", [10, 20])
def test_a_resumed_run_equals_an_unbroken_one(
    shapes, tmp_path, options, monkeypatch, interrupt, stop
):
    options |= {"steps": 30}
    whole = softbio.train(shapes, out=tmp_path / "whole", **options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, stop + 1)
        patch.setattr(loop, "SAVE_SECONDS", 0 if stop == 20 else 1000)
        softbio.train(shapes, out=tmp_path / "broken", **options)
    assert (tmp_path / "broken/checkpoint.safetensors").exists()
    resumed = softbio.train(out=tmp_path / "broken", resume=True)
    assert resumed.model.read_bytes() == whole.model.read_bytes()
    assert (resumed.folder / "log.csv").read_text() == (whole.folder / "log.csv").read_text()
