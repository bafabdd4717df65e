"""How each paper splits its data."""

import random
from dataclasses import replace

from softbio.core.errors import SoftbioError
from softbio.data.layouts.adience import age_group
from softbio.data.samples import Dataset
from softbio.experiments.declaration import Fold

BATCHES, TEST_BATCHES = 11, 3
FOLDS = 5


def official(dataset: Dataset, repeat: int) -> Fold:
    if dataset.layout != "celeba":
        raise SoftbioError(
            f"this experiment needs CelebA, and the data is laid out as {dataset.layout}"
        )
    return Fold(dataset, {"task": "gender", "seed": repeat})


def subject_batches(dataset: Dataset, repeat: int) -> Fold:
    """VISOB's: the subjects form 11 fixed batches, and each repeat draws 3 of them to test."""
    subjects = sorted({sample.subject or "" for sample in dataset.samples})
    if "" in subjects or len(subjects) < BATCHES:
        raise SoftbioError(
            f"this experiment needs a subject for every image, and {BATCHES} or more"
        )
    random.Random(0).shuffle(subjects)
    drawn = random.Random(repeat).sample(range(BATCHES), TEST_BATCHES)
    tested = {subject for index, subject in enumerate(subjects) if index % BATCHES in drawn}
    samples = [
        replace(s, split="test" if s.subject in tested else "train") for s in dataset.samples
    ]
    options = {"task": "gender", "seed": repeat}
    if dataset.layout != "celeba":
        return Fold(replace(dataset, samples=samples), options)
    note = "Eye regions cut from CelebA stand in for VISOB."
    return Fold(replace(dataset, samples=samples), options | {"region": "eyes"}, note)


def age_folds(dataset: Dataset, repeat: int) -> Fold:
    """Adience's: each fold tests in turn."""
    grouped = [(sample, group) for sample in dataset.samples if (group := age_group(sample.age))]
    if not grouped:
        raise SoftbioError("this experiment needs ages that fall in Adience's groups")
    lots = random.Random(0)
    samples = []
    for sample, group in grouped:
        number = int(sample.columns.get("fold", lots.randrange(FOLDS)))
        split = "test" if number == repeat else "train"
        samples.append(replace(sample, split=split, columns={"age_group": group}))
    note = f"{dataset.layout} in five random folds, in Adience's age groups, stands in for Adience."
    options = {"task": "age_group", "seed": repeat}
    return Fold(
        replace(dataset, samples=samples), options, None if dataset.layout == "adience" else note
    )


def seventy_thirty(dataset: Dataset, repeat: int) -> Fold:
    """The transfer paper's 70:30, but with each subject and each picture's copies on one side."""
    samples = [replace(sample, split=None) for sample in dataset.samples if sample.gender]
    options = {"task": "gender", "seed": repeat, "test_share": 0.3, "calibration_share": 0.05}
    aligned = {"align": True} if dataset.layout in ("imdb-wiki", "adience") else {}
    return Fold(replace(dataset, samples=samples), options | aligned)
