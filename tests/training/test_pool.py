"""Each method that uses the pool learns from it what the labels cannot teach."""

import numpy as np
import pytest
from pictures import TINY, noise
from PIL import Image

import softbio
from softbio.training.methods import METHODS

OPTIONS = TINY | {"backbone": "test_resnet:5", "steps": 150, "batch": 8, "rate": 0.01}
OPTIONS |= {"calibration_share": 0, "align": False}
EXTRA = {"fixmatch": {"batch": 4}}


def stripes(random, degrees, strength):
    y, x = np.mgrid[:32, :32]
    along = x * np.sin(np.radians(degrees)) + y * np.cos(np.radians(degrees))
    return strength * np.sin(0.9 * along + random.uniform(0, 6))[..., None]


def second_cue(random, female, split):
    """Labelled pictures show the class by stripes, test ones by tint, and unlabelled ones by both."""
    strength = 0 if split == "test" else 40 if split else random.uniform(0, 40)
    tint = np.array([60, 0, 0] if female else [0, 0, 60]) * (split != "train")
    return stripes(random, 0 if female else 90, strength) + tint


def misleading_cue(random, female, split):
    """Likewise, but the labelled pictures have random tints, so that a teacher ignores tint."""
    strength = 0 if split == "test" else random.uniform(10, 40)
    tint = random.uniform(-40, 40) if split == "train" else 40 if female else -40
    return stripes(random, 0 if female else 90, strength) + np.array([tint, 0, -tint])


def faint(random, female, split):
    """Labelled stripes are bold and test ones faint. The pool has all that lies between."""
    low, high = {"train": (50, 60), None: (8, 50), "test": (8, 12)}[split]
    return stripes(random, 0 if female else 90, random.uniform(low, high))


def few_labels(random, female, split):
    """Bold stripes on any colour. A network that sees only six learns the colours."""
    return stripes(random, 0 if female else 90, 30) + random.uniform(-60, 60, 3)


# The methods draw different things from a pool, so each has a case that suits it.
CASES = {
    "distill": few_labels,
    "self-ensemble": faint,
    "fixmatch": second_cue,
    "mixmatch": faint,
    "noisy-student": misleading_cue,
    "mimic": misleading_cue,
}


def write_case(folder, draw):
    lines = ["path,gender,split"]
    for number, split in enumerate(
        ["train"] * (6 if draw is few_labels else 40) + [None] * 200 + ["test"] * 60
    ):
        female = number % 2
        background = np.asarray(noise(number).convert("L").convert("RGB")) * 0.3 + 90
        pixels = background + draw(np.random.default_rng(number), female, split)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")
        if split:
            lines.append(f"{number}.png,{'female' if female else 'male'},{split}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder / "labels.csv"


@pytest.mark.parametrize("method", [n for n, m in METHODS.items() if m.default_recipe.pool_batches])
def test_the_pool_teaches_what_labels_alone_do_not(method, tmp_path, small_teachers):
    labels = write_case(tmp_path, CASES[method])
    labels_only = softbio.train(labels, out=tmp_path / "a", **OPTIONS)
    options = OPTIONS | {"method": method} | EXTRA.get(method, {})
    if method == "mimic":
        options["teacher"] = labels_only
    run = softbio.train(labels, unlabeled=tmp_path, out=tmp_path / "b", **options)
    before, after = (r.metrics["scores"]["gender"]["accuracy"] for r in (labels_only, run))
    assert before < 0.7 and after > 0.85, (before, after)
