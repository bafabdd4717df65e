import numpy as np
import pytest
from pictures import PORTRAIT
from PIL import Image

import softbio
from softbio.media import drawing
from softbio.media.drawing import LabelledBox, draw_boxes


def blank(height=200, width=300):
    return np.full((height, width, 3), 120, np.uint8)


def test_a_picture_comes_back_as_the_kind_that_went_in(predictor, portrait):
    faces, original = predictor.predict(portrait), portrait.copy()
    drawn = softbio.draw(original, faces)
    assert (original == portrait).all()
    assert (drawn != portrait).any()
    assert (softbio.draw(portrait[..., ::-1], faces, bgr=True)[..., ::-1] == drawn).all()
    assert isinstance(picture := softbio.draw(PORTRAIT, faces), Image.Image)
    assert (np.asarray(picture) == drawn).all()


def test_a_label_carries_the_track_or_else_the_number():
    def drawn(track):
        return softbio.draw(blank(), [softbio.Face((90, 90, 40, 40), "male", track=track)])

    assert (drawn(None) == drawn(0)).all()
    assert (drawn(None) != drawn(7)).any()


def test_labels_in_a_crowd_hide_neither_faces_nor_each_other():
    boxes = [(20 + 27 * column, 40 + 50 * row, 22, 26) for row in range(3) for column in range(10)]
    colours = [(200 + number, 0, 0) for number in range(len(boxes))]
    image = blank()
    draw_boxes(
        image,
        [LabelledBox(b, ["a long label", "88"], c) for b, c in zip(boxes, colours, strict=True)],
    )
    for (x, y, width, height), colour in zip(boxes, colours, strict=True):
        assert (image[y + 1 : y + height - 1, x + 1 : x + width - 1] == 120).all()
        patches = [
            drawing._text_patch(t, 11, drawing.BLACK, colour) for t in ("a long label", "88")
        ]
        assert any(contains(image, patch) for patch in patches)


def contains(image, patch):
    height, width = patch.shape[:2]
    corners = np.argwhere((image == patch[0, 0]).all(axis=2))
    return any(np.array_equal(image[y : y + height, x : x + width], patch) for y, x in corners)


@pytest.mark.parametrize("size", [(1, 1), (2, 3000), (200, 300)])
def test_drawing_past_the_edges(size):
    for paint in (
        lambda image: draw_boxes(image, [LabelledBox((-9, -9, 900, 900), ["día"], (9, 9, 9))]),
        lambda image: drawing.draw_line(image, (-5, -5), (500.5, 500.5)),
        lambda image: drawing.draw_polygon(image, [(0, 0), (900, 0), (0, 900)]),
        lambda image: drawing.draw_label(image, "in", (-40, 9000)),
        lambda image: drawing.draw_panel(image, ["in 3", "out 4"]),
    ):
        paint(image := blank(*size))
        assert (image != 120).any()


def test_a_face_that_fills_the_picture_gets_the_longest_label_that_fits():
    labels = ["a label that is far too long for the picture", "shorter", "1"]
    draw_boxes(image := blank(100, 100), [LabelledBox((0, 0, 100, 100), labels, (9, 9, 9))])
    assert contains(image, drawing._text_patch("shorter", 11, drawing.BLACK, (9, 9, 9)))
