import numpy as np
import torch

from softbio.core.tasks import AGE, GENDER
from softbio.labelling.choosing import Chooser
from softbio.training.teachers.probe import standardise


def cloud(count=1500):
    features = torch.randn(count, 16, generator=torch.Generator().manual_seed(0))
    return standardise(features, features), features[:, 0].numpy()


def test_chosen_labels_beat_twice_as_many_random_ones_when_a_class_is_rare():
    features, position = cloud()
    truth = np.where(position > 1.2, "female", "male")
    pool, test = np.arange(1000), {index: truth[index] for index in range(1000, 1500)}

    def fit(indices):
        return Chooser(GENDER, features, {index: truth[index] for index in indices})

    asked, random = [], np.random.default_rng(0)
    for _ in range(10):
        asked += fit(asked).choose(np.setdiff1d(pool, asked), 10, random)
    assert len(set(asked)) == 100
    assert fit(asked).marks(test).mean() > fit(range(200)).marks(test).mean()


def test_for_age_it_asks_about_what_the_labels_do_not_cover():
    features = torch.eye(5).repeat_interleave(40, dim=0) + 0.02 * cloud(200)[0][:, :5]
    chooser = Chooser(AGE, features, {index: str(20 + index) for index in range(20)})
    chosen = chooser.choose(np.arange(20, 200), 4, np.random.default_rng(0))
    assert sorted(index // 40 for index in chosen) == [1, 2, 3, 4]


def test_a_wrong_label_is_the_first_suspect():
    features, position = cloud(200)
    labels = dict(enumerate(np.where(position > 0, "female", "male")))
    labels[wrong := int(position.argmax())] = "male"
    assert next(iter(Chooser(GENDER, features, labels).suspects().items())) == (wrong, "female")
