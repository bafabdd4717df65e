import cmath

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softbio.faces.candidates import tile_spans
from softbio.faces.fusion import fuse
from softbio.media.geometry import FACE, Crop, iou

seeded = settings(derandomize=True, deadline=None, database=None)
boxes = st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(1, 30)] * 2).map(
    lambda b: (b[0], b[1], b[0] + b[2], b[1] + b[3])
)


@seeded
@given(boxes, boxes)
def test_iou_equals_a_count_of_pixels(first, second):
    masks = np.zeros((2, 60, 60), bool)
    for mask, (left, top, right, bottom) in zip(masks, (first, second), strict=True):
        mask[top:bottom, left:right] = True
    counted = masks.all(axis=0).sum() / masks.any(axis=0).sum()
    assert iou(np.array([first]), np.array([second]))[0, 0] == pytest.approx(counted)


@seeded
@given(st.floats(60, 700), st.floats(-1, 1), st.sampled_from(["face", "eyes"]))
def test_alignment_puts_a_landmark_in_its_place(width, angle, region):
    points = (np.array(FACE) @ [1, 1j] - 0.5 - 0.5j) * cmath.rect(width, angle) + 400 + 350j
    rows, columns = np.mgrid[:800, :800] + 0.5
    spot = np.exp(-(np.abs(columns + 1j * rows - points[0]) ** 2) / (width / 30) ** 2)
    crop = Crop.of_region(region, 96)
    picture = cv2.cvtColor((255 * spot).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    cut = crop.align(picture, np.column_stack([points.real, points.imag]))[..., 0]
    centre = [np.average(axis + 0.5, weights=cut) for axis in np.indices(cut.shape)[::-1]]
    assert centre == pytest.approx(np.array(crop.landmarks[0]) * 96, abs=0.25)


@seeded
@given(st.integers(1, 900), st.integers(1, 900))
def test_fit_gives_the_exact_size(height, width):
    assert Crop(48, 96).fit(np.zeros((height, width, 3), np.uint8)).shape == (48, 96, 3)


@seeded
@given(st.integers(1, 6000), st.sampled_from([320, 640, 1088]))
def test_tiles_cover_the_picture(length, tile):
    spans = tile_spans(length, tile)
    assert (spans[0][0], spans[-1][1]) == (0, length)
    assert all(stop - start <= tile for start, stop in spans)
    assert all(spans[i][1] - spans[i + 1][0] >= 128 for i in range(len(spans) - 1))


@pytest.mark.parametrize("region", ["face", "eyes"])
def test_the_middle_of_a_padded_crop_is_the_crop(portrait, region):
    crop, landmarks = Crop.of_region(region, 128), 200 * np.array(FACE) + (160, 120)
    middle = crop.padded(20).align(portrait, landmarks)[20:-20, 20:-20]
    np.testing.assert_allclose(middle, crop.align(portrait, landmarks).astype(int), atol=4)


@pytest.mark.parametrize(
    ("corner", "share"), [((50, 50), 1), ((-25, 50), 0.75), ((250, 150), 0.25)]
)
def test_the_share_of_a_crop_that_is_inside_its_picture(corner, share):
    landmarks = 100 * np.array(FACE) + corner
    assert Crop.of_region("face", 64).share_inside(landmarks, 200, 300) == pytest.approx(share)


def test_candidates_merge_into_one_face_each_however_many_there_are():
    faces = np.zeros((150, 2, 15))
    faces[..., 1:5] = (
        np.array([[0, 0, 40, 40], [2, 0, 42, 40]]) + 100 * np.arange(150)[:, None, None]
    )
    faces[..., 0] = np.linspace(0.95, 0.6, 150)[:, None]
    merged = fuse(faces.reshape(-1, 15))
    assert merged[:, 0] == pytest.approx(faces[:, 0, 0])
    assert merged[:, 1] == pytest.approx(1 + 100 * np.arange(150))
