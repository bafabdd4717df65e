import importlib.util
import json
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import onnxruntime
import pytest
from pictures import PORTRAIT, scene

import softbio
from softbio.runtime.model import Model, ModelInfo
from softbio.runtime.names import bundled_file, find_model


def python(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split()


def test_a_run_folder_comes_before_a_bundled_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "default").mkdir()
    assert find_model("default") == bundled_file("default")
    shutil.copy(bundled_file("tiny"), "default/model.onnx")
    done = cli("predict", PORTRAIT, "--model", "default")
    assert "using the run folder ./default" in done.err
    assert done.out == cli("predict", PORTRAIT, "--model", "tiny").out
    assert find_model(None) == bundled_file("default")


def test_openvino_gives_the_same_answers_from_many_threads(portrait):
    if not importlib.util.find_spec("openvino"):
        pytest.skip("the openvino extra is not installed")
    pictures = [scene(portrait, [(20 * n, 40)]) for n in range(8)]
    expected = [softbio.Predictor("tiny", device="cpu").predict(p)[0].age for p in pictures]
    predictor = pickle.loads(pickle.dumps(softbio.Predictor("tiny", device="openvino")))
    assert predictor.device == "openvino"
    with ThreadPoolExecutor(4) as pool:
        ages = [faces[0].age for faces in pool.map(predictor.predict, pictures * 8)]
    assert ages == pytest.approx(expected * 8, abs=0.01)


@pytest.mark.parametrize(
    ("device", "cure"),
    [
        ("cuda", 'pip install "onnxruntime-gpu'),
        ("coreml", "macOS"),
        ("openvino", 'pip install ".[openvino]"'),
        ("gpu", "choose from: auto, cpu, cuda"),
    ],
)
def test_a_device_that_is_not_there_gets_its_cure(cli, monkeypatch, device, cure):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.setitem(sys.modules, "openvino", None)
    done = cli("predict", PORTRAIT, "--device", device)
    assert (done.code, done.out) == (2, "")
    assert cure in done.err


def test_a_description_from_a_later_release_opens_and_a_damaged_one_is_named():
    info = Model("tiny").info
    later = json.dumps(json.loads(info.to_json()) | {"new_key": 1})
    assert ModelInfo.from_json(later, "later.onnx") == info
    with pytest.raises(softbio.SoftbioError, match=r"cut\.json has a damaged"):
        ModelInfo.from_json(later[:50], "cut.json")


def test_predicting_leaves_the_hosts_settings():
    code = (
        "import sys, cv2, logging, softbio; cv2.setNumThreads(3);"
        "softbio.Predictor().predict(sys.argv[1]);"
        "print(cv2.getNumThreads(), logging.root.handlers)"
    )
    assert python(code, PORTRAIT) == ["3", "[]"]


_GROWTH = """
import sys, numpy, psutil, softbio
predictor, random = softbio.Predictor("tiny", threads=1), numpy.random.default_rng(0)
def work(calls):
    for _ in range(calls):
        picture = numpy.zeros((*random.integers(33, 320, 2), 3), numpy.uint8)
        predictor.predict(picture, boxes=[(0, 0, 30, 30)])
        for _ in range(4):
            predictor.predict(picture, crops=True)
    return psutil.Process().memory_info().rss
before = work(100)
print(work(400) - before)
"""


def test_memory_stays_flat():
    """Resident memory, in a process of its own: Python's tracer cannot see ONNX Runtime's."""
    assert int(python(_GROWTH)[0]) < 5_000_000
