from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import softbio
from softbio.faces.framing import Framer, compact
from softbio.media.images import load_image

CARELESS = {
    "tilted": lambda face: np.asarray(Image.fromarray(face).rotate(-30, Image.Resampling.BILINEAR)),
    "loose": lambda face: np.pad(face, ((80, 80), (80, 80), (0, 0)), "edge"),
    "low in a tall picture": lambda face: np.pad(face, ((150, 70), (60, 60), (0, 0)), "edge"),
    "large and loose": lambda face: (
        np.pad(face, ((70, 70), (70, 70), (0, 0)), "edge").repeat(4, axis=0).repeat(4, axis=1)
    ),
}


@pytest.fixture(scope="module")
def faces(fairface):
    return [load_image(path) for path in sorted((fairface / "val").iterdir())[:100]]


def ages(predictor, images):
    return np.array([result.faces[0].age for result in predictor.predict_many(images)])


@pytest.mark.parametrize("name", ["default", "tiny"])
@pytest.mark.parametrize("careless", CARELESS.values(), ids=CARELESS)
def test_a_careless_crop_gets_nearly_the_age_of_a_good_one(faces, careless, name):
    predictor = softbio.Predictor(name, crops=True)
    wanted, spoiled = ages(predictor, faces), list(map(careless, faces))
    drift = np.abs(ages(predictor, spoiled) - wanted).mean()
    predictor.model.info = replace(predictor.model.info, recuts=False)
    assert drift < 0.8 * np.abs(ages(predictor, spoiled) - wanted).mean()


def test_well_framed_crops_are_left_alone(faces, predictor):
    crop = predictor.model.info.crop
    fitted = [crop.fit(face) for face in faces]
    assert len(Framer(crop).careless(fitted, faces)) <= 0.1 * len(faces)


def test_a_crop_is_judged_alike_alone_and_among_others(faces):
    predictor = softbio.Predictor(crops=True)
    images = [faces[0], CARELESS["loose"](faces[1]), faces[2]]
    alone = [predictor.predict(image)[0].age for image in images]
    assert ages(predictor, images) == pytest.approx(alone, abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (1500, 1000)])
def test_a_crop_of_any_shape_is_answered(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert max(compact(image).shape) < 768
    (face,) = softbio.Predictor(crops=True).predict(image)
    assert face.box == (0, 0, *shape[::-1])


def test_a_model_that_you_train_takes_its_crops_as_they_are(run):
    assert not softbio.Predictor(run).model.info.recuts
