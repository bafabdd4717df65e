"""Draw faces on pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import overload

import cv2
import numpy as np
from PIL import Image

from softbio.core.files import atomic
from softbio.faces.predictor import to_rgb
from softbio.faces.results import Face
from softbio.media.drawing import LabelledBox, draw_boxes
from softbio.media.images import ImageSource

# Amber and cyan stay apart under every common kind of colour blindness.
_COLOURS = {"female": (255, 193, 7), "male": (38, 198, 218)}
_OTHER_COLOUR = (224, 224, 224)
_INITIALS = {"female": "F", "male": "M", "unsure": "?"}


@overload
def draw(image: np.ndarray, faces: Sequence[Face], *, bgr: bool = False) -> np.ndarray: ...  # type: ignore[overload-overlap]
@overload
def draw(image: ImageSource, faces: Sequence[Face], *, bgr: bool = False) -> Image.Image: ...
def draw(
    image: ImageSource, faces: Sequence[Face], *, bgr: bool = False
) -> np.ndarray | Image.Image:
    """Draw each face's box and label on a copy of a picture.

    A label has the face's number (in video, its track), gender and age. Where faces are close
    together it shrinks to initials, or to the number alone.

    Args:
        image: The picture that the faces came from: anything that `Predictor.predict` takes.
        faces: The faces to draw.
        bgr: An array's channels are blue, green, red, as OpenCV gives them.

    Returns:
        For an array, a uint8 array with its channels in the same order. Otherwise a PIL image.
    """
    canvas = to_rgb(image, bgr).copy()
    draw_faces(canvas, faces)
    if not isinstance(image, np.ndarray):
        return Image.fromarray(canvas)
    return cv2.cvtColor(canvas, cv2.COLOR_RGB2BGR, canvas) if bgr else canvas


def draw_faces(canvas: np.ndarray, faces: Sequence[Face]) -> None:
    """`draw`, in place on a uint8 RGB array."""
    boxes = [
        LabelledBox(face.box, _labels(face, index), _COLOURS.get(face.gender or "", _OTHER_COLOUR))
        for index, face in enumerate(faces)
    ]
    draw_boxes(canvas, boxes)


def _labels(face: Face, index: int) -> list[str]:
    number = str(index if face.track is None else face.track)
    age = None if face.age is None else f"{face.age:.0f}"
    full = [f"#{number}", face.gender, age, *(name for name, _ in face.classes.values())]
    short = [f"#{number}", _INITIALS.get(face.gender or ""), age]
    return ["  ".join(filter(None, full)), "  ".join(filter(None, short)), number]


def save_picture(path: Path, image: np.ndarray, faces: Sequence[Face]) -> None:
    with atomic(path) as partial:
        Image.fromarray(draw(image, faces)).save(partial, quality=90)
