"""A run's frozen configuration. `resolve` makes it, and nothing changes it afterwards."""

from collections.abc import Mapping
from dataclasses import Field, asdict, dataclass, field, fields
from typing import Any, Self

from softbio.core.errors import SoftbioError
from softbio.training.networks.window import Window
from softbio.training.settings import Settings

DEFAULT_BACKBONE = "mobilenetv3_small_100.lamb_in1k"


@dataclass(frozen=True)
class Recipe:
    """How the loop trains. Each method has its own defaults."""

    backbone: str = DEFAULT_BACKBONE
    frozen_layers: int = 0  # how many of the backbone's first layers and blocks `distill` leaves
    steps: int = 1000
    # Unless the user names the steps, they stop after this many passes over a small pool,
    max_passes: int = 60
    min_steps: int = 300  # but not before this.
    batch: int = 32
    labelled_batches: int = 1  # each step takes this many batches of labelled images,
    pool_batches: int = 0  # and this many from the pool
    optimizer: str = "adamw"
    learning_rate: float = 1e-3
    schedule: str = "cosine"  # for a method with one stage
    weight_decay: float = 0.0
    max_grad_norm: float | None = None
    ema_decay: float | None = None  # if set, the weights' moving average is what is shipped
    augment: str = "light"
    dropout: float = 0.0
    drop_path: float = 0.0
    single_logit: bool = False
    stretch: bool = False  # resize crops to a square, and do not cut one from them
    window: Window | None = None  # the part of each crop that the network looks at


def hyperparameter(default: float, low: float, high: float) -> Any:
    """A field of `Hyperparameters`, with the range that a user may set it in."""
    return field(default=default, metadata={"low": low, "high": high})


@dataclass(frozen=True)
class Hyperparameters:
    """The numbers that belong to one method, which users set with `--set NAME=VALUE`."""

    @classmethod
    def parse(cls, values: Mapping[str, float | str]) -> Self:
        """The defaults, but for `values`, which may be numbers or their text."""
        known = {declared.name: declared for declared in fields(cls)}
        for name in values.keys() - known.keys():
            choices = f"choose from: {', '.join(known)}" if known else "it has none"
            raise SoftbioError(f"this method has no hyperparameter '{name}'; {choices}")
        return cls(**{name: _number(known[name], value) for name, value in values.items()})


def _number(declared: Field[Any], value: float | str) -> float:
    low, high, whole = declared.metadata["low"], declared.metadata["high"], declared.type is int
    try:
        number = float(value)
    except TypeError, ValueError:
        number = float("nan")
    if not low <= number <= high or (whole and not number.is_integer()):
        kind = "a whole number" if whole else "a number"
        raise SoftbioError(f"{declared.name} must be {kind} from {low:g} to {high:g}, not {value}")
    return int(number) if whole else number


@dataclass(frozen=True)
class Config:
    """Everything that decides a run, but for its images."""

    settings: Settings  # with what was left open filled in
    recipe: Recipe  # with the settings applied
    hyperparameters: Hyperparameters
    size: int  # the input's long side, or with `recipe.stretch` its short one
    align: bool  # whether a face is found and aligned in each image

    def to_dict(self) -> dict[str, Any]:
        """As `settings.json` holds it."""
        return asdict(self.settings) | {"recipe": asdict(self.recipe)}
