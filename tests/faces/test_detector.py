import io

import cv2
import numpy as np
import pytest
from pictures import scene
from PIL import Image

from softbio.faces.candidates import BOTTOM, SCORE, TOP, YS, DetectorNetwork
from softbio.faces.detector import Detector
from softbio.media.geometry import iou, resize
from softbio.media.images import load_image


@pytest.fixture(scope="module")
def detector():
    return Detector()


@pytest.fixture
def searched(monkeypatch):
    """The size of each picture that the network is run on."""
    sizes, search = [], DetectorNetwork.search

    def record(self, image, *options):
        sizes.append(image.shape[:2])
        return search(self, image, *options)

    monkeypatch.setattr(DetectorNetwork, "search", record)
    return sizes


def jpeg(pixels):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=92)
    return buffer.getvalue()


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_photo_turned_with_no_tag_gives_the_same_faces(predictor, portrait, turns):
    upright = scene(portrait, [(20, 30), (300, 90)])
    expected = predictor.predict(upright)
    faces = predictor.predict(np.rot90(upright, turns))
    assert len(faces) == len(expected) == 2
    for face in expected:
        x, y, width, height = face.box
        marked = np.zeros(upright.shape[:2], np.uint8)
        marked[y : y + height, x : x + width] = 1
        place = cv2.boundingRect(np.ascontiguousarray(np.rot90(marked, turns)))
        (same,) = [other for other in faces if np.allclose(other.box, place, atol=2)]
        assert same.p_female == pytest.approx(face.p_female, abs=0.03)
        assert same.age == pytest.approx(face.age, abs=1.5)


def test_an_upright_photo_and_a_frame_are_searched_one_way_only(detector, portrait, searched):
    upright = scene(portrait, [(20, 30), (300, 90)])
    detector(upright)
    detector.in_frame(np.ascontiguousarray(upright[::-1]), 0.5)
    assert searched[: len(searched) // 2] == searched[len(searched) // 2 :]
    assert [height < width for height, width in searched] == [True] * 4


def test_a_large_photo_with_large_faces_skips_the_finest_search(predictor, portrait, searched):
    photo = scene(portrait, [(500, 400), (2500, 1500)], size=(4000, 3000), height=900)
    from_file = predictor.predict(jpeg(photo))
    assert max(searched) == (750, 1000)
    from_pixels = predictor.predict(load_image(jpeg(photo)))
    assert len(from_file) == 2
    for reduced, whole in zip(from_file, from_pixels, strict=True):
        assert reduced.box == pytest.approx(whole.box, abs=6)
        assert reduced.p_female == pytest.approx(whole.p_female, abs=0.05)


def test_a_large_photo_keeps_its_small_faces(predictor, portrait):
    places = [(300 + 700 * n, 200 + 500 * n) for n in range(5)]
    photo = scene(portrait, places, size=(4000, 3000), height=96)
    faces = predictor.predict(jpeg(photo))
    assert [face.box[3] < 44 for face in faces] == [True] * 5
    exact = predictor.predict(load_image(jpeg(photo)))
    assert [face.age for face in faces] == pytest.approx([face.age for face in exact], abs=4)


def test_a_dense_crowd_is_found_as_a_small_one_is(detector, fairface):
    paths = sorted((fairface / "val").iterdir())[:36]
    tiles = [cv2.resize(load_image(path), (96, 96)) for path in paths]
    few = np.vstack([np.hstack(tiles[start : start + 6]) for start in range(0, 36, 6)])
    assert len(detector(few)) >= 33
    assert len(detector(np.tile(few, (5, 5, 1)))) >= 0.95 * 25 * len(detector(few))


def test_a_masked_face_is_found(detector, portrait):
    (box,) = detector(portrait).boxes
    left, top, right, bottom = box.astype(int)
    masked = portrait.copy()
    masked[top + (bottom - top) * 52 // 100 : bottom, left + 10 : right - 10] = (150, 200, 230)
    assert iou(detector(masked).boxes, box[None]).max(initial=0) > 0.6


def test_a_frame_keeps_the_faces_that_its_search_shrinks_too_far(detector, fairface):
    frame = np.full((1080, 1920, 3), 120, np.uint8)
    for index, path in enumerate(sorted((fairface / "val").iterdir())[:60]):
        top, left = 100 + 150 * (index // 10), 100 + 170 * (index % 10)
        frame[top : top + 34, left : left + 34] = resize(load_image(path), 34, 34)
    assert np.sum(detector.in_frame(frame, 0.4).scores >= detector.frame_threshold) >= 24


def test_a_frame_checks_a_doubtful_face_that_overlaps_a_sure_one(detector, portrait, monkeypatch):
    search = DetectorNetwork.search

    def also_on_the_hair(self, image, *options):
        candidates = search(self, image, *options)
        if image.shape[:2] != portrait.shape[:2]:
            return candidates
        hair = candidates[candidates[:, SCORE].argmax()].copy()
        hair[SCORE] = 0.8
        hair[YS] -= 0.7 * (hair[BOTTOM] - hair[TOP])
        return np.vstack([candidates, hair])

    portrait = scene(portrait, [(100, 100)], size=(480, 400), height=250)
    monkeypatch.setattr(DetectorNetwork, "search", also_on_the_hair)
    assert np.sum(detector.in_frame(portrait, 0.4).scores >= detector.frame_threshold) == 1
