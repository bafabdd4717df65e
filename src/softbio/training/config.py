"""What a run was asked to do, and how a method likes to be trained."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from softbio.core.errors import SoftbioError
from softbio.core.files import write_json
from softbio.media.geometry import REGIONS

FORMAT = 2
FILE = "settings.json"
DEFAULT_BACKBONE = "mobilenetv3_small_100.lamb_in1k"
DEFAULT_SIZE = 128
_LIMITS = {
    "labels": (0, 10**9),
    "size": (32, 1024),
    "steps": (1, 10**9),
    "seed": (0, 2**32),
    "batch": (2, 65_536),
    "rate": (1e-9, 10),
    "test_share": (0, 0.9),
    "calibration_share": (0, 0.9),
    "unfreeze": (1, 10**4),
}


@dataclass(frozen=True)
class Recipe:
    steps: int = 1000
    batch: int = 32
    labelled: int = 1  # each step takes this many batches of labelled images,
    unlabelled: int = 0  # and this many from the pool
    optimizer: str = "adamw"
    rate: float = 1e-3
    weight_decay: float = 0.0
    clip: float | None = None  # the greatest norm of the gradient
    average: float | None = None  # decay of the moving average of weights that is shipped
    augment: str = "light"
    dropout: float = 0.0
    drop_path: float = 0.0
    single_logit: bool = False
    backbone: str = DEFAULT_BACKBONE
    frozen: int = 0  # how many of the backbone's first layers and blocks `distill` leaves alone
    features: bool = False  # whether `distill` teaches the fast teacher's features too


# Format 1 did not store a run's recipe. Only this method's has changed since.
_FORMAT_1_RECIPES = {
    "distill": Recipe(steps=1500, batch=128, labelled=0, unlabelled=1, weight_decay=0.05, clip=5.0)
}


@dataclass(frozen=True)
class Settings:
    """The options of `softbio train`. None leaves the choice to the data or to the method."""

    data: tuple[str, ...] = ()
    unlabeled: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    labels: int | None = None
    method: str = "distill"
    backbone: str | None = None
    size: int | None = None
    steps: int | None = None
    seed: int = 0
    batch: int | None = None
    rate: float | None = None
    augment: str | None = None
    pretrained: bool = True
    align: bool = False
    region: str = "face"
    detector: str | None = None
    init: str | None = None
    teacher: str | None = None
    unfreeze: int | None = None
    test_share: float = 0.2
    calibration_share: float = 0.2

    def check(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise SoftbioError(f"{flag(name)} must be from {low} to {high}, not {value}")
        if self.region not in REGIONS:
            raise SoftbioError(f"no region '{self.region}'; choose from: {', '.join(REGIONS)}")

    def differences(self, other: "Settings") -> list[str]:
        names = [field.name for field in fields(self)]
        return [name for name in names if getattr(self, name) != getattr(other, name)]

    def save(self, run: Path, signature: str, recipe: Recipe) -> None:
        start = {"format": FORMAT, "signature": signature, "recipe": asdict(recipe)}
        write_json(run / FILE, start | asdict(self))

    @classmethod
    def load(cls, run: Path) -> tuple["Settings", str, Recipe | None]:
        """A run's settings, and the signature of the data and the recipe that it began with."""
        try:
            stored = json.loads((run / FILE).read_text(encoding="utf-8"))
            if stored.pop("format") > FORMAT:
                raise SoftbioError(f"{run} was written by a newer softbio; upgrade to open it")
            signature, own = stored.pop("signature"), stored.pop("recipe", None)
            recipe = Recipe(**own) if own else _FORMAT_1_RECIPES.get(stored["method"])
            values = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
            return cls(**values), signature, recipe  # type: ignore[arg-type]
        except (FileNotFoundError, NotADirectoryError) as error:
            raise SoftbioError(f"{run} is not a run folder: it has no {FILE}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise SoftbioError(f"{run / FILE} is damaged: {error}") from error


def flag(name: str) -> str:
    return {"data": "DATA", "tasks": "--task"}.get(name, "--" + name.replace("_", "-"))
