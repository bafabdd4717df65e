"""Labels chosen in rounds against random ones: python -m benchmarks.suggestions DATA

The true labels answer in the user's place, and the probe is judged on images that were not in the
pool, over ten seeds. DATA holds `eyes`, `celeba` and `utkface`. The first run computes the
features of 5,600 images; later runs find them in the cache.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np
import torch

from softbio.core.tasks import AGE, GENDER, Task
from softbio.data.reading import read_dataset
from softbio.data.splits import HELD_OUT
from softbio.labelling.choosing import Chooser
from softbio.labelling.pool import Pool, choose_cropper
from softbio.labelling.session import BLIND, MOST_IMAGES, PAGE

SEEDS = 10
BUDGETS = (50, 100, 200, 400)
TEST_SHARE = 0.3
# Of each set, shuffled, the images before these were used to settle the rule, and are left out.
IMAGES = {"eyes": slice(2000, 5000), "celeba": slice(1100, 2400), "utkface": slice(1100, 2400)}
CASES = (
    ("Single eyes", "eyes", GENDER, None),
    ("Single eyes, a tenth female", "eyes", GENDER, 0.1),
    ("CelebA", "celeba", GENDER, None),
    ("UTKFace age, MAE", "utkface", AGE, None),
)


def load(folder: Path, task: Task) -> tuple[torch.Tensor, np.ndarray]:
    samples = [s for s in read_dataset(folder).samples if s.split not in HELD_OUT and s.gender]
    random.Random(0).shuffle(samples)
    samples = samples[IMAGES[folder.name]]
    paths = [sample.path for sample in samples]
    pool = Pool(paths, choose_cropper(paths))
    pool.study([task.name])
    pool.describe(range(len(samples)))
    labels = np.array([sample.label(task.name) for sample in samples])
    return pool.features[pool.described], labels[pool.described]


def score(chooser: Chooser, task: Task, truth: np.ndarray, test: np.ndarray) -> float:
    """Balanced accuracy in points, or the mean error in years."""
    if not chooser.fitted:
        return 50.0  # only one class was seen
    marks = chooser.marks({index: truth[index] for index in test})
    if task == AGE:
        return marks.mean()
    return 100 * np.mean([marks[truth[test] == name].mean() for name in task.classes])


def trial(
    task: Task, features: torch.Tensor, truth: np.ndarray, rare_share: float | None, seed: int
) -> list[list[float]]:
    """The score at each budget: with random labels, and with chosen ones."""
    generator = np.random.default_rng(seed)
    test, pool = np.split(generator.permutation(len(truth)), [round(TEST_SHARE * len(truth))])
    if rare_share:
        is_rare = truth[pool] == task.classes[0]
        kept = ~is_rare | (is_rare.cumsum() <= (~is_rare).sum() * rare_share / (1 - rare_share))
        pool = generator.permutation(pool[kept])

    def fit(indices: list[int]) -> Chooser:
        return Chooser(task, features, {index: truth[index] for index in indices})

    at_random = [score(fit(pool[:budget].tolist()), task, truth, test) for budget in BUDGETS]
    asked: list[int] = []
    chosen = []
    for budget in BUDGETS[:-1]:
        while len(asked) < budget:
            count = min(PAGE - BLIND, budget - len(asked))
            asked += fit(asked).choose(np.setdiff1d(pool, asked), count, generator)
        chosen.append(score(fit(asked), task, truth, test))
    return [at_random, [*chosen, np.nan]]


def refit_time(task: Task, features: torch.Tensor, truth: np.ndarray) -> float:
    """Milliseconds to refit on 400 labels and fill a page, with the features repeated to 40,000."""
    many = features[np.arange(MOST_IMAGES) % len(features)]
    times = []
    for seed in range(7):
        began = time.perf_counter()
        chooser = Chooser(task, many, dict(enumerate(truth[:400])))
        free = np.arange(400, MOST_IMAGES)
        chooser.guess(chooser.choose(free, PAGE - BLIND, np.random.default_rng(seed)))
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print(f"Labels: {BUDGETS}; each score with its standard error")
    for title, name, task, rare_share in CASES:
        features, truth = load(data / name, task)
        scores = np.array([trial(task, features, truth, rare_share, s) for s in range(SEEDS)])
        print(f"{title} (refit: {refit_time(task, features, truth):.0f} ms)")
        for how, by_seed in zip(("random", "chosen"), scores.transpose(1, 2, 0), strict=True):
            cells = (f"{s.mean():.2f} ± {s.std(ddof=1) / SEEDS**0.5:.2f}" for s in by_seed)
            print(f"  {how}", *(cell for cell in cells if "nan" not in cell), sep="   ")


if __name__ == "__main__":
    main()
