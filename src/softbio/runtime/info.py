"""What a model says about itself: its tasks, its input, and how it was trained."""

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.core.tasks import Task
from softbio.media.geometry import Crop

FORMAT = 1


@dataclass(frozen=True)
class ModelInfo:
    tasks: tuple[Task, ...]
    crop: Crop
    unsure_below: float = 0.7  # a gender that is less likely than this is given as "unsure"
    # "female" and "male": [answered rightly, out of], on labelled faces kept out of training.
    gender_rates: dict[str, list[int]] | None = None
    training: dict[str, Any] = field(default_factory=dict)
    # For each true age band, the summed band probabilities that the model gave those faces.
    age_confusion: list[list[float]] | None = None
    recuts: bool = False  # it takes FairFace's framing, and a crop that lacks it is cut again
    # For women and for men, the mean probability that the model gave each year, on held-out faces.
    age_prior: list[list[float]] | None = None

    def to_json(self) -> str:
        stored = {"format": FORMAT, **asdict(self)}
        for key in ("age_confusion", "recuts", "age_prior"):
            if not stored[key]:  # so that the releases before this key can read the file
                del stored[key]
        return json.dumps(stored)

    @classmethod
    def from_json(cls, text: str, origin: PathLike) -> ModelInfo:
        """Keys that this release does not know are passed over, so adding one needs no new format."""
        try:
            stored = json.loads(text)
            if stored["format"] > FORMAT:
                raise SoftbioError(f"{origin} was written by a newer softbio; upgrade to open it")
            known = {key.name: stored[key.name] for key in fields(cls) if key.name in stored}
            tasks = tuple(Task(task["name"], tuple(task["classes"])) for task in known.pop("tasks"))
            crop = known.pop("crop")
            landmarks = crop["landmarks"] and tuple(map(tuple, crop["landmarks"]))
            return cls(tasks, Crop(crop["height"], crop["width"], landmarks), **known)
        except (ValueError, KeyError, TypeError) as error:
            raise SoftbioError(f"{origin} has a damaged description; copy it again") from error
