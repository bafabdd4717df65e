"""Bring what earlier releases wrote in `settings.json` up to date. The file is left as it is."""

from collections.abc import Callable
from typing import Any

Stored = dict[str, Any]


def _add_recipe(stored: Stored) -> Stored:
    """Format 1 did not store a run's recipe. Only `distill`'s has changed since."""
    distill = {"steps": 1500, "batch": 128, "labelled": 0, "unlabelled": 1}
    distill |= {"weight_decay": 0.05, "clip": 5.0}  # type: ignore[dict-item]
    return stored | {"recipe": distill if stored["method"] == "distill" else None}


_UPGRADES: dict[int, Callable[[Stored], Stored]] = {1: _add_recipe}  # by the format that they read
FORMAT = len(_UPGRADES) + 1


def migrate(stored: Stored) -> Stored:
    """`stored` as the current format would hold it."""
    for version in range(stored["format"], FORMAT):
        stored = _UPGRADES[version](stored)
    return stored | {"format": FORMAT}
