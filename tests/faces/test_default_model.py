import csv

import numpy as np

import softbio
from softbio.media.images import load_image


def mean_age(images):
    results = softbio.Predictor(crops=True).predict_many(images)
    return np.mean([result.faces[0].age for result in results])


def test_most_of_middle_age_shows_through_a_mask(fairface):
    faces = [load_image(path).copy() for path in labelled(fairface, "40-49", "50-59")]
    bare = mean_age(faces)
    for face in faces:
        face[105:212, 40:184] = (150, 200, 230)
    assert mean_age(faces) > bare - 11


def test_people_over_70_are_judged_about_that_old(fairface):
    assert mean_age(labelled(fairface, "more than 70")) > 67


def labelled(fairface, *ages):
    with (fairface / "fairface_label_val.csv").open() as file:
        paths = [fairface / row["file"] for row in csv.DictReader(file) if row["age"] in ages]
    return [path for path in paths if path.exists()]
