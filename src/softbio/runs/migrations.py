"""Bring what earlier releases wrote in `settings.json` up to date. The file is left as it is."""

from collections.abc import Callable
from typing import Any

Stored = dict[str, Any]

# Format 1 did not store a run's recipe. These are the ones that it trained with.
_RECIPE_1: Stored = {
    "steps": 1000, "batch": 32, "labelled": 1, "unlabelled": 0, "optimizer": "adamw", "rate": 1e-3,
    "weight_decay": 0.0, "clip": None, "average": None, "augment": "light", "dropout": 0.0,
    "drop_path": 0.0, "single_logit": False, "backbone": "mobilenetv3_small_100.lamb_in1k",
    "frozen": 0, "features": False,
}  # fmt: skip
_FROM_TEACHER: Stored = {"labelled": 0, "unlabelled": 1, "weight_decay": 0.05, "clip": 5.0}
_WITH_EMA: Stored = {"average": 0.999, "augment": "shift"}
_METHOD_RECIPES_1: dict[str, Stored] = {
    "distill": _FROM_TEACHER | {"steps": 1500, "batch": 128},
    "mimic": _FROM_TEACHER | {"steps": 3000, "batch": 64, "rate": 2e-3},
    "supervised": {},
    "self-ensemble": {"unlabelled": 1},
    "fixmatch": _WITH_EMA | {"batch": 16, "unlabelled": 7, "rate": 3e-4, "weight_decay": 5e-4},
    "mixmatch": _WITH_EMA | {"unlabelled": 1, "rate": 5e-4, "weight_decay": 0.02},
    "noisy-student": {
        "steps": 1500, "unlabelled": 3, "augment": "shift", "dropout": 0.5, "drop_path": 0.2,
    },
    "transfer": {
        "steps": 5000, "optimizer": "amsgrad", "rate": 1e-4, "augment": "none", "dropout": 0.2,
        "single_logit": True,
    },
}  # fmt: skip
_SCRATCH_RECIPES_1: dict[str, Stored] = {
    "fixmatch": {"optimizer": "sgd", "rate": 0.03},
    "mixmatch": {"rate": 2e-3},
}

# Format 2 had these as constants in the code.
_HYPERPARAMETERS_2: dict[str, Stored] = {
    "self-ensemble": {"weight": 1.0},
    "fixmatch": {"threshold": 0.95, "weight": 1.0},
    "mixmatch": {"views": 2, "temperature": 0.5, "alpha": 0.75, "weight": 75.0, "ramp_steps": 16_000},
    "noisy-student": {"students": 2, "threshold": 0.3},
    "mimic": {"temperature": 2.0},
}  # fmt: skip
_RECIPE_NAMES_3 = {
    "labelled": "labelled_batches",
    "unlabelled": "pool_batches",
    "rate": "learning_rate",
    "clip": "max_grad_norm",
    "average": "ema_decay",
    "frozen": "frozen_layers",
}


def _add_recipe(stored: Stored) -> Stored:
    recipe = _RECIPE_1 | _METHOD_RECIPES_1[stored["method"]]
    if not stored["init"] and (stored["backbone"] == "paper-cnn" or not stored["pretrained"]):
        recipe |= _SCRATCH_RECIPES_1.get(stored["method"], {})
    return stored | {"recipe": recipe}


def _add_hyperparameters(stored: Stored) -> Stored:
    """Format 3 also names the schedule, and checks the data against `split.csv`, not a hash."""
    method = stored["method"]
    recipe = {_RECIPE_NAMES_3.get(name, name): value for name, value in stored["recipe"].items()}
    learns_features = recipe.pop("features")
    hyperparameters = _HYPERPARAMETERS_2.get(method, {})
    if method == "distill":
        hyperparameters = {"feature_weight": float(learns_features)}
    schedule = "constant" if stored["augment"] == "paper" else "cosine"
    schedule = {"fixmatch": "fixmatch", "mixmatch": "constant"}.get(method, schedule)
    recipe |= {"schedule": schedule, "max_passes": 60, "min_steps": 300, "stretch": False}
    kept = {name: value for name, value in stored.items() if name != "signature"}
    return kept | {"recipe": recipe, "hyperparameters": hyperparameters}


# By the format that each reads.
_UPGRADES: dict[int, Callable[[Stored], Stored]] = {1: _add_recipe, 2: _add_hyperparameters}
FORMAT = len(_UPGRADES) + 1


def migrate(stored: Stored) -> Stored:
    """`stored` as the current format would hold it."""
    for version in range(stored["format"], FORMAT):
        stored = _UPGRADES[version](stored)
    return stored | {"format": FORMAT}
