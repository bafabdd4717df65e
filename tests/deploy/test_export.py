import importlib.util
import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from pictures import TINY, table
from PIL import Image

import softbio
from softbio.data.reading import read_dataset
from softbio.data.samples import Dataset, Sample
from softbio.deploy import export as exporting
from softbio.deploy.checking import Check
from softbio.media.images import load_image
from softbio.runtime.model import Model
from softbio.runtime.sidecar import export_files, exported_from

NEEDS = {"onnx": "onnx", "openvino": "openvino", "litert": "litert_torch"}


def needs(format):
    if not importlib.util.find_spec(NEEDS[format]):
        pytest.skip(f"the {format} extra is not installed")


@pytest.fixture(scope="module")
def classifier(shapes, tmp_path_factory):
    out = tmp_path_factory.mktemp("classifier")
    return softbio.train(shapes, out=out, task=["gender", "tint"], **TINY | {"steps": 100})


@pytest.fixture(scope="module")
def int8(classifier, tmp_path_factory):
    return softbio.export(classifier, int8=True, out=tmp_path_factory.mktemp("int8"))


@pytest.mark.parametrize("quantised", [False, True])
@pytest.mark.parametrize("format", NEEDS)
def test_predict_runs_every_export(cli, classifier, shapes, tmp_path, format, quantised):
    needs(format)
    exported = softbio.export(classifier, format, int8=quantised, out=tmp_path)
    assert exported.checks["gender"].disagreement <= 0.02
    assert exported_from(exported.path) == classifier.folder.resolve()
    assert not sys.modules.get("openvino_telemetry")

    def answers(model):
        rows = table(cli("predict", shapes.parent / "1?.png", "--model", model, "--crops").out)
        return [(float(row["p_female"]) > 0.5, row["tint"]) for row in rows]

    assert len(answers(exported.path)) == 10
    assert answers(exported.path) == answers(classifier.folder)

    weights = export_files(exported.path)[-1]
    data = bytearray(weights.read_bytes())
    data[len(data) // 2] ^= 1
    weights.write_bytes(data)
    with pytest.raises(softbio.SoftbioError, match=f"{weights.name} is damaged"):
        softbio.Predictor(exported)


@pytest.mark.parametrize("format", ["onnx", "openvino"])
def test_the_default_model_keeps_its_ages_in_int8(fairface, tmp_path, format):
    needs(format)
    faces = Dataset("faces", [Sample(s.path) for s in read_dataset(fairface).samples[:1300]])
    exported = softbio.export("default", format, int8=True, data=faces, crops=True, out=tmp_path)
    assert exported.checks["age"].disagreement < 0.015


def test_an_export_needs_its_own_sidecar(classifier, run, tmp_path):
    needs("openvino")
    exported = softbio.export(classifier, "openvino", out=tmp_path)
    with pytest.raises(softbio.SoftbioError, match=r"model\.xml is another model's"):
        softbio.export(run, out=tmp_path)
    with pytest.raises(softbio.SoftbioError, match="cannot run on 'cuda'"):
        softbio.Predictor(exported, device="cuda")
    sidecar = tmp_path / "model.json"
    sidecar.write_text(Model(classifier).info.to_json())  # as the first release wrote it
    assert Model(exported).info == Model(classifier).info
    sidecar.unlink()
    with pytest.raises(softbio.SoftbioError, match=r"model\.json is missing"):
        Model(exported)


@pytest.mark.parametrize(("data", "limit"), [(False, "2%"), (True, "0.5 points")])
def test_a_bad_export_is_refused(cli, run, shapes, tmp_path, monkeypatch, data, limit):
    class UpsideDown(Model):
        def __call__(self, faces):
            step = -1 if tmp_path in self.path.parents else 1
            return {name: p[:, ::step] for name, p in super().__call__(faces).items()}

    monkeypatch.setattr(exporting, "Model", UpsideDown)
    done = cli("export", run.folder, "--out", tmp_path, *["--data", shapes, "--crops"] * data)
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert f"the limit is {limit}" in done.err
    assert "int8" not in done.err


def test_a_run_is_checked_on_its_other_images_too_but_not_on_their_labels(int8):
    check = int8.checks["gender"]
    assert (check.faces, check.labels) == (120, 48)  # the other 120 set the ranges


def test_int8_weights_cannot_saturate_without_vnni(int8):
    tensors = map(numpy_helper.to_array, onnx.load(int8.path).graph.initializer)
    weights = [tensor for tensor in tensors if tensor.dtype == np.int8 and tensor.ndim == 4]
    assert 2 * 255 * max(np.abs(tensor.astype(int)).max() for tensor in weights) < 2**15


def test_int8_scales_colours_a_row_at_a_time(int8):
    shapes = [tuple(tensor.dims) for tensor in onnx.load(int8.path).graph.initializer]
    assert (shapes.count((1, 3, 1, 32)), shapes.count((1, 3, 1, 1))) == (2, 0)


def test_an_int8_export_does_not_wait_for_torch_to_load(classifier, tmp_path):
    code = (
        "import sys, softbio; softbio.export(sys.argv[1], int8=True, out=sys.argv[2]);"
        "print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", code, classifier.folder, tmp_path]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "False\n"


def test_quantising_leaves_the_hosts_logging():
    code = (
        "import logging, numpy; from softbio.deploy.int8 import quantise;"
        "from softbio.runtime.model import Model; model = Model('tiny'); crop = model.info.crop;"
        "logging.disable(5); faces = numpy.zeros((1, crop.height, crop.width, 3), 'uint8');"
        "quantise(model.path.read_bytes(), [{'image': faces}]);"
        "print(logging.root.handlers, logging.root.filters, logging.root.manager.disable)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[] [] 5\n", "")


@pytest.mark.parametrize(
    ("check", "limit"),
    [
        (Check(faces=22, changed=2), None),  # luck gives this 7 times in 100
        (Check(faces=22, changed=4), "2% of answers"),
        (Check(faces=2200, changed=200), "2% of answers"),
        (Check(3000, changed=200, labels=3000, lost=15), None),  # exactly the limit
        (Check(3000, changed=16, labels=3000, lost=16), "0.5 points"),
        (Check(3000, changed=30, labels=200, lost=3, gained=1), None),
        (Check(3000, changed=300, labels=200, lost=11, gained=9), "2% of answers"),
    ],
)
def test_the_limits_allow_for_chance(check, limit):
    assert check.broken_limit == limit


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


def test_evaluate_knows_the_training_images_of_an_export_elsewhere(int8, shapes):
    assert softbio.evaluate(shapes, int8, crops=True, split="all")["seen_in_training"] == 192


def test_benchmark_scores_loose_crops_as_evaluate_does(fairface, tmp_path):
    faces = read_dataset(fairface).samples[-150:]
    for index, face in enumerate(faces):
        (folder := tmp_path / face.gender).mkdir(exist_ok=True)
        loose = np.pad(load_image(face.path), ((150, 70), (110, 110), (0, 0)), "edge")
        Image.fromarray(loose).save(folder / f"{index}.jpg")
    wanted = softbio.evaluate(tmp_path, "tiny", crops=True)["gender"]["accuracy"]
    first, *_ = softbio.benchmark("tiny", data=tmp_path, crops=True)
    assert first.score == pytest.approx(wanted, abs=1e-4)
