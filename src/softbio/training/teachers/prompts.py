"""Gender and age with no labels, by comparing an image with sentences that describe a face."""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from softbio.core.tasks import AGE, GENDER, YEARS, Task
from softbio.data.store import Store
from softbio.training.networks import siglip
from softbio.training.networks.downloads import from_pretrained

AGES = (1, 3, 6, 10, 14, 18, 22, 26, 30, 35, 40, 45, 50, 55, 60, 65, 70, 80, 90)
_NOUNS = (("baby girl", "girl", "woman"), ("baby boy", "boy", "man"))
PROMPTS = [
    f"a photo of the face of a {age} year old {nouns[(age > 2) + (age > 17)]}"
    for nouns in _NOUNS
    for age in AGES
]
_LOGIT_SCALE = 112.7  # SigLIP 2's own, which is not stored with either of its towers


def prompt_answers(features: Tensor, task: Task) -> Tensor | None:
    """Probabilities for `task` from SigLIP's image features; None if no prompt describes it."""
    if task not in (GENDER, AGE):
        return None
    logits = _LOGIT_SCALE * F.normalize(features, dim=1) @ sentences().T
    joint = logits.softmax(dim=1).view(-1, len(_NOUNS), len(AGES))
    if task == GENDER:
        return joint.sum(dim=2)
    return joint.sum(dim=1) @ F.normalize(spread_over_years(), p=1, dim=1)


def spread_over_years(ages: Sequence[int] = AGES) -> Tensor:
    """[len(ages), 101]: how much each of `ages` counts at each year. A year's weights sum to 1."""
    tents = np.stack([np.interp(YEARS, ages, row) for row in np.eye(len(ages))])
    return torch.from_numpy(tents).float()


@functools.cache
def sentences(model: str = siglip.NAME) -> Tensor:
    """The features of `PROMPTS`, from the text tower of a SigLIP `model`."""
    store, key = Store("prompts"), "\n".join([model, *PROMPTS]).encode()
    if not (value := store.get([key])[0]):
        from transformers import AutoTokenizer, SiglipTextModel

        tokenizer = from_pretrained(AutoTokenizer, model)
        tokens = tokenizer(PROMPTS, padding="max_length", max_length=64, return_tensors="pt")
        with torch.no_grad():
            vectors = from_pretrained(SiglipTextModel, model)(**tokens).pooler_output
        store.put([(key, value := F.normalize(vectors.float(), dim=1).numpy().tobytes())])
    return torch.tensor(np.frombuffer(value, np.float32)).view(len(PROMPTS), -1)
