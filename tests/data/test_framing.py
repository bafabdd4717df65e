import numpy as np
import pytest
from pictures import noise, scene
from PIL import Image

from softbio.data.fingerprints import fingerprint_all
from softbio.data.framing import are_photos
from softbio.faces.detector import Detector


@pytest.mark.parametrize(("kind", "expected"), [("photo", True), ("face", False), ("other", False)])
def test_photos_are_told_from_crops(portrait, tmp_path, kind, expected):
    paths = [str(tmp_path / f"{number}.png") for number in range(6)]
    for number, path in enumerate(paths):
        pixels = {
            "photo": scene(portrait, [(60 * number, 20 * number)]),
            "face": portrait[40 + number : 380, 100 + number : 430],
            "other": np.asarray(noise(number, (96, 96))),
        }
        Image.fromarray(pixels[kind]).save(path)
    fingerprints, _ = fingerprint_all(paths)
    assert are_photos(paths, list(fingerprints.values()), Detector()) is expected
