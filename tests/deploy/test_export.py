import importlib.util
import json
import sys

import numpy as np
import onnx
import pytest
from pictures import TINY

import softbio
from softbio.deploy import export as exporting
from softbio.deploy.checking import Check
from softbio.deploy.runtimes import open_runtime

NEEDS = {"onnx": "onnx", "openvino": "nncf", "litert": "litert_torch"}


@pytest.fixture(scope="module")
def classifier(shapes, tmp_path_factory):
    out = tmp_path_factory.mktemp("classifier")
    return softbio.train(shapes, out=out, task=["gender", "tint"], **TINY | {"steps": 100})


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("format", NEEDS)
def test_an_export_runs_in_its_runtime(classifier, tmp_path, format, int8):
    if not importlib.util.find_spec(NEEDS[format]):
        pytest.skip(f"the {format} extra is not installed")
    done = softbio.export(classifier, format, int8=int8, out=tmp_path)
    assert done.checks["gender"].faces == 48
    assert done.checks["gender"].disagreement == 0
    answers = open_runtime(done.path)(np.zeros((3, 32, 32, 3), np.uint8))
    assert {name: p.shape for name, p in answers.items()} == {
        "gender": (3, 2),
        "tint": (3, 2),
    }
    assert not sys.modules.get("openvino_telemetry")


@pytest.mark.parametrize(("data", "limit"), [(False, "2%"), (True, "0.5 points")])
def test_a_bad_export_is_refused(cli, run, shapes, tmp_path, monkeypatch, data, limit):
    def upside_down(path, info):
        model = open_runtime(path, info)
        wrong = lambda faces: {name: p[:, ::-1] for name, p in model(faces).items()}  # noqa: E731
        wrong.info = info
        return wrong

    monkeypatch.setattr(exporting, "open_runtime", upside_down)
    done = cli("export", run.folder, "--out", tmp_path, *["--data", shapes, "--crops"] * data)
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert f"the limit is {limit}" in done.err


def test_int8_scales_colours_a_row_at_a_time(classifier, tmp_path):
    graph = onnx.load(softbio.export(classifier, int8=True, out=tmp_path).path).graph
    shapes = [tuple(tensor.dims) for tensor in graph.initializer]
    assert (shapes.count((1, 3, 1, 32)), shapes.count((1, 3, 1, 1))) == (2, 0)


def test_a_loss_of_exactly_the_limit_passes():
    assert Check(3000, 0, 2921 / 3000 - 2906 / 3000).passed
    assert Check(100, 1 - 0.98, None).passed
    assert not Check(3000, 0, 16 / 3000).passed


def test_a_model_with_no_run_needs_data(cli):
    assert "give --data" in cli("export", "tiny").err


def test_benchmark(cli, run, shapes, tmp_path):
    done = cli(
        "benchmark",
        "--model",
        run.folder,
        "--data",
        shapes,
        "--crops",
        "--plot",
        tmp_path / "p.png",
        "--json",
    )
    first, *_, detector = json.loads(done.out)
    assert first["score"] == pytest.approx(run.metrics["scores"]["gender"]["accuracy"], abs=1e-4)
    assert first["megabytes"] == run.model.stat().st_size / 1e6
    assert detector["milliseconds"] > 0
    assert (tmp_path / "p.png").exists()
