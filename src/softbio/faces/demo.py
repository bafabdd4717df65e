"""Predict on a sample picture and draw the result."""

from pathlib import Path

from softbio.core.files import check_suffix
from softbio.faces.drawing import save_picture
from softbio.faces.predictor import Predictor
from softbio.faces.results import Result
from softbio.media.images import load_image

# Four portraits side by side. Each is the mean of many faces, made by recipes/sample_faces.py.
SAMPLE_PICTURE = Path(__file__).with_name("sample.jpg")


def demo(picture: Path, predictor: Predictor) -> Result:
    check_suffix(picture, ".jpg", ".png")
    image = load_image(SAMPLE_PICTURE)
    faces = predictor.predict(image)
    save_picture(picture, image, faces)
    return Result("sample", faces)
