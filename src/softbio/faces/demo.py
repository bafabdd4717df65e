"""Predict on a sample portrait and draw the result."""

import importlib.util
from pathlib import Path

from softbio.core.errors import needs_extra
from softbio.core.files import check_suffix
from softbio.faces.drawing import save_picture
from softbio.faces.predictor import Predictor
from softbio.faces.results import Result
from softbio.media.images import load_image


def sample_portrait() -> Path:
    """The public-domain NASA portrait that scikit-image ships, found without importing it."""
    with needs_extra("demo"):
        if not (found := importlib.util.find_spec("skimage")) or not found.origin:
            raise ModuleNotFoundError(name="scikit-image")
    return Path(found.origin).with_name("data") / "astronaut.png"


def demo(picture: Path, predictor: Predictor) -> Result:
    check_suffix(picture, ".jpg", ".png")
    image = load_image(sample_portrait())
    faces = predictor.predict(image)
    save_picture(picture, image, faces)
    return Result("sample portrait", faces)
