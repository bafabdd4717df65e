"""Training on a GPU: bfloat16, images kept on the device, and graph replay."""

import pytest
import torch
from pictures import TINY

import softbio
from softbio.training.methods import METHODS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.parametrize("method", METHODS)
def test_it_learns_and_resumes(
    method, shapes, run, tmp_path, small_teachers, monkeypatch, interrupt
):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: replays.append(replay(g)))
    options = TINY | {"method": method, "labels": 100, "steps": 200, "batch": 16, "task": "gender"}
    if method == "mimic":
        options |= {"teacher": run, "task": ["gender", "age", "tint"]}
    if method in ("fixmatch", "transfer"):
        options |= {"rate": 0.03}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, 50)
        softbio.train(shapes, out=tmp_path, device="cuda", **options)
    resumed = softbio.train(out=tmp_path, device="cuda", resume=True)
    assert len(replays) > 200
    assert resumed.metrics["scores"]["gender"]["accuracy"] >= 0.85
