"""What an application developer calls."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from pictures import PORTRAIT, noise, scene

import softbio
from softbio.faces.detector import Detector
from softbio.faces.landmarks import checked_corners, landmarks_in_boxes
from softbio.faces.predictor import as_predictor
from softbio.faces.results import Face, Result
from softbio.media.picture import Picture


@pytest.fixture(scope="module")
def near_and_far(portrait):
    return np.hstack([scene(portrait, [(20, 10)], (250, 270), height) for height in (250, 130)])


def test_a_face_and_a_result_are_ready_for_json(predictor, portrait):
    with_face, without = predictor.predict_many([portrait, noise(0)])
    (face,) = with_face.faces
    values = json.loads(json.dumps(face.to_dict()))
    assert tuple(values[key] for key in ("x", "y", "width", "height")) == face.box
    assert values["p_female"] == pytest.approx(face.p_female, abs=1e-4)
    assert predictor.detector.threshold <= values["score"] <= 1
    assert with_face.rows() == [{"source": "0", "status": "ok", "face": 0, **values}]
    assert without.rows() == [
        {"source": "1", "status": "no_face", **dict.fromkeys(["face", *values])}
    ]


def test_a_class_task_never_replaces_another_key():
    face = Face((1, 2, 3, 4), classes={"x": ("a", 0.75), "hat": ("cap", 1.0)}, track=7)
    (row,) = Result("clip.mp4", [face], time=1 / 3).rows()
    expected = {"x": 1, "x_class": "a", "p_x_class": 0.75, "hat": "cap", "track": 7, "time": 0.333}
    assert row.items() >= expected.items()


def test_bgr_applies_to_arrays_only(predictor, portrait):
    expected = predictor.predict(portrait)
    assert predictor.predict(portrait[..., ::-1]) != expected
    assert predictor.predict(portrait[..., ::-1], bgr=True) == expected
    assert predictor.predict(PORTRAIT, bgr=True) == expected
    assert next(predictor.predict_many([portrait[..., ::-1]], bgr=True)).faces == expected


def test_min_face_and_min_score(predictor, near_and_far):
    near, far = predictor.predict(near_and_far)
    surer = max(near, far, key=lambda face: face.score)
    for option, kept in (
        ({"min_face": far.box[3] + 1}, [near]),
        ({"min_face": far.box[3]}, [near, far]),
        ({"min_score": (near.score + far.score) / 2}, [surer]),
    ):
        copy = pickle.loads(pickle.dumps(softbio.Predictor(**option)))
        boxes = [face.box for face in copy.predict(near_and_far)]
        assert boxes == [pytest.approx(face.box, abs=3) for face in kept]


@pytest.mark.parametrize("option", [{"min_score": 70}, {"min_score": 0}, {"min_face": -1}])
def test_an_impossible_limit_is_refused(option):
    with pytest.raises(softbio.SoftbioError, match="must be"):
        softbio.Predictor(**option)


def test_a_name_stands_for_a_predictor(predictor):
    assert as_predictor(predictor) is predictor
    assert as_predictor("tiny").model.path.name == "tiny.onnx"
    with pytest.raises(TypeError, match="name or path, not int"):
        as_predictor(3)


def test_the_package_lists_what_it_offers():
    assert {"Predictor", "draw", "train", "__version__"} <= set(dir(softbio))
    assert not {"os", "importlib"} & set(dir(softbio))


def resized_box(box, factor):
    x, y, width, height = box
    grown = (factor - 1) / 2
    return x - grown * width, y - grown * height, factor * width, factor * height


@pytest.mark.parametrize("factor", [0.7, 1, 1.6])
def test_another_detectors_boxes_get_our_answers(predictor, near_and_far, factor):
    ours = predictor.predict(near_and_far)[::-1]
    boxes = [resized_box(face.box, factor) for face in ours]
    faces = predictor.predict(near_and_far, boxes=boxes)
    assert [face.box for face in faces] == [pytest.approx(box, abs=1) for box in boxes]
    assert [face.age for face in faces] == pytest.approx([face.age for face in ours], abs=1e-3)
    assert [face.score for face in faces] == [None, None]


@pytest.mark.parametrize("factor", [0.7, 1.6])
def test_a_face_that_the_search_misses_is_found_in_its_box(predictor, portrait, factor):
    detections = predictor.detector(portrait)
    box = resized_box(predictor.predict(portrait)[0].box, factor)
    corners = checked_corners([box], *portrait.shape[:2])
    (landmarks,) = landmarks_in_boxes(Detector(threshold=1), Picture(portrait), corners)
    assert np.abs(landmarks - detections.landmarks[0]).max() < 0.06 * box[3] / factor


def test_every_box_gets_an_answer(predictor, portrait):
    assert predictor.predict(portrait, boxes=[]) == []
    boxes = np.array([[-30, -30, 60, 60], [0, 0, 2, 2], [0, 0, 1e6, 1e6]])
    assert [face.age > 0 for face in predictor.predict(portrait, boxes=boxes)] == [True] * 3


@pytest.mark.parametrize(
    "boxes",
    [
        (10, 10, 50, 50),
        [(10, 10, 50, 50, 0.9)],
        [(0.2, 0.2, 0.5, 0.5)],
        [(10, 10, -50, 50)],
        [(10, float("nan"), 50, 50)],
        [(900, 10, 50, 50)],
        [{"x": 1}],
    ],
)
def test_what_cannot_be_boxes_is_refused(predictor, portrait, boxes):
    with pytest.raises(softbio.SoftbioError, match=r"width, height|outside"):
        predictor.predict(portrait, boxes=boxes)


def test_help_works_without_the_extras():
    code = (
        "import sys, pydoc, softbio; sys.modules.update(torch=None, matplotlib=None);"
        "print(pydoc.render_doc(softbio, renderer=pydoc.plaintext))"
    )
    assert "class Predictor" in subprocess.check_output([sys.executable, "-c", code], text=True)
