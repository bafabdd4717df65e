"""What the small models are taught about each training face.

`large` answers for the faces that it was asked about, and its features are a target too. For the
rest, the installed default model answers. Each answer is then moved toward the face's labels.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from recipes.gender_age.faces import Faces
from softbio.core.tasks import AGE_BANDS, YEARS, band_index, years_within
from softbio.runtime.large_network import Head, as_logits
from softbio.runtime.model import Model, Probabilities, run_in_batches

GENDER_EVIDENCE = 1.5  # the log odds that a label adds
AGE_LABEL_SHARE, ASKED_LABEL_SHARE = 0.45, 0.15  # of an age's target, without `large` and with it
COMPONENTS = 96  # principal components of large's features
RARITY = 0.25  # a band is shown in proportion to its size to the power of 1 less this
ASKED_WEIGHT = 1.7  # how much more often a face is shown if `large` answered for it


@dataclass(frozen=True)
class Lessons:
    odds: Tensor  # the log odds of female
    ages: Tensor  # a probability for each year
    components: Tensor  # of large's features; zero unless `asked`
    asked: Tensor
    chances: Tensor  # of being shown


def prepare(faces: Faces, rows: Tensor, features: Tensor, head: Head) -> Lessons:
    """`features` are large's, for the faces in `rows`."""
    quick = _mirrored_answers(Model("default"), faces)
    logits = {task: as_logits(answers) for task, answers in quick.items()}
    doubt = 1 + (-logits["gender"].diff()[:, 0].abs() / 3).exp()
    for task, better in head(features, {t: p[rows.numpy()] for t, p in quick.items()}).items():
        logits[task][rows] = better
    asked = torch.zeros(len(faces), dtype=torch.bool).index_fill(0, rows, True)
    ages = logits["age"].softmax(dim=1)
    label_share = torch.where(asked, ASKED_LABEL_SHARE, AGE_LABEL_SHARE)[:, None]
    rarity = faces.bands.bincount()[faces.bands] ** -RARITY
    return Lessons(
        odds=-logits["gender"].diff()[:, 0] + GENDER_EVIDENCE * (1 - 2 * faces.genders),
        ages=torch.lerp(ages, _within_band(ages, faces.bands), label_share),
        components=torch.zeros(len(faces), COMPONENTS).index_copy(0, rows, _components(features)),
        asked=asked,
        chances=rarity * torch.where(asked, ASKED_WEIGHT, 1) * doubt,
    )


def _mirrored_answers(model: Model, faces: Faces) -> Probabilities:
    """The mean for each face and its mirror image."""
    fitted = [model.info.crop.fit(face) for face in faces.pixels.numpy()]
    plain = run_in_batches(model, fitted)
    mirrored = run_in_batches(model, [face[:, ::-1] for face in fitted])
    return {task: np.mean([plain[task], mirrored[task]], axis=0) for task in plain}


def _components(features: Tensor) -> Tensor:
    centred = features - features.mean(dim=0)
    _, sizes, axes = torch.linalg.svd(centred, full_matrices=False)
    # Halfway to white, so that the first few do not rule.
    components = centred @ axes[:COMPONENTS].T / sizes[:COMPONENTS].sqrt()
    return components / components.std()


def _within_band(ages: Tensor, bands: Tensor) -> Tensor:
    """Each distribution, given its label. For "70+", the older a face looks, the older it is put."""
    inside = torch.from_numpy(band_index(YEARS, AGE_BANDS)) == bands[:, None]
    given = (ages + 1e-7) * inside
    oldest = bands == len(AGE_BANDS) - 1
    ranks = (ages[oldest] @ torch.from_numpy(YEARS).float()).argsort().argsort()
    below = torch.from_numpy(years_within(AGE_BANDS[-1])).cumsum(dim=0)
    years = torch.searchsorted(below, (ranks + 0.5) / len(ranks))
    given[oldest] = (-(((torch.from_numpy(YEARS) - years[:, None]) / 6) ** 2) / 2).exp()
    return F.normalize(given, p=1, dim=1)
