"""The options of `softbio train`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.media.geometry import REGIONS
from softbio.runtime.names import NAMES, bundled_file

# Wide enough for any real use; they turn a slip of the hand into a message.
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
_FLAGS = {"data": "DATA", "tasks": "--task", "hyperparameters": "--set"}


@dataclass(frozen=True)
class Settings:
    """What `train` describes. None leaves the choice to the data or to the method."""

    data: tuple[str, ...] = ()
    unlabeled: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    labels: int | None = None
    method: str = "distill"
    hyperparameters: Mapping[str, float | str] = field(default_factory=dict)
    backbone: str | None = None
    size: int | None = None
    steps: int | None = None
    seed: int = 0
    batch: int | None = None
    rate: float | None = None
    augment: str | None = None
    pretrained: bool = True
    align: bool | None = None
    region: str = "face"
    detector: str | None = None
    init: str | None = None
    teacher: str | None = None
    unfreeze: int | None = None
    test_share: float = 0.2
    calibration_share: float | None = None

    def check(self) -> None:
        """Refuse what is wrong whatever the data is."""
        for name, (low, high) in _LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise SoftbioError(f"{flag(name)} must be from {low} to {high}, not {value}")
        if self.region not in REGIONS:
            raise SoftbioError(f"no region '{self.region}'; choose from: {', '.join(REGIONS)}")
        for option, method in (("teacher", "mimic"), ("unfreeze", "transfer")):
            if getattr(self, option) and self.method != method:
                raise SoftbioError(f"--{option} goes with --method {method}")
        if self.method == "mimic" and not self.teacher:
            raise SoftbioError("--method mimic needs a model to learn from: give --teacher")
        if self.init and self.backbone:
            raise SoftbioError("--init brings its own backbone; leave out --backbone")


def model_source(name: str | None) -> PathLike | None:
    """In settings, a user's model is an absolute path, so a bare name is always a bundled one."""
    return bundled_file(name) if name in NAMES else name


def flag(name: str) -> str:
    """How the command line spells a field of `Settings`."""
    return _FLAGS.get(name, "--" + name.replace("_", "-"))
