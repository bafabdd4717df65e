import numpy as np

import softbio
from softbio.core.tasks import YEARS
from softbio.data.reading import read_dataset
from softbio.faces.intervals import age_interval


def test_the_interval_holds_a_rare_age_as_often_as_a_common_one():
    random = np.random.default_rng(0)
    prior = np.exp(-((YEARS - np.array([[25], [60]])) ** 2) / 2 / 14**2)

    def coverage(age, known):
        """Of a woman, by a model that follows Bayes' rule and sees ages with an error of 9 years."""
        seen = random.normal(age, 9, (2000, 1))
        years = prior[0] * np.exp(-((YEARS - seen) ** 2) / 2 / 9**2)
        answers = {
            "age": years / years.sum(axis=1, keepdims=True),
            "gender": np.tile([1.0, 0.0], (2000, 1)),
        }
        low, high = age_interval(answers, known)
        return np.mean((low <= age) & (age <= high))

    assert coverage(50, None) < 0.7
    assert 0.8 < coverage(50, prior.tolist()) < 0.95
    assert 0.8 < coverage(25, prior.tolist()) < 0.95


def test_a_middle_aged_womans_interval_reaches_further_up_than_down(fairface):
    samples = read_dataset(fairface).samples
    paths = [s.path for s in samples if s.gender == "female" and s.age == (40, 49)]
    faces = [result.faces[0] for result in softbio.Predictor(crops=True).predict_many(paths)]
    assert np.mean([(face.age_high - face.age) - (face.age - face.age_low) for face in faces]) > 3
