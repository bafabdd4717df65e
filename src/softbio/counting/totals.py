"""Totals as plain sums, so that any number of them add up, in Python or in SQL."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

import numpy as np

from softbio.core.tasks import AGE_BANDS, GENDER, band_name
from softbio.counting.ages import corrected_bands
from softbio.counting.shares import EVIDENCE, weigh_face
from softbio.runtime.info import ModelInfo
from softbio.runtime.model import Probabilities

MIN_FACE = 24  # pixels tall; below that, gender is wrong for over one face in five
BAND_NAMES = [band_name(band).replace("-", "_").replace("+", "_up") for band in AGE_BANDS]


@dataclass(eq=False)
class Totals:
    """What was counted over some stretch. `rows.totals_row` turns it into figures."""

    seconds_seen: float = 0
    faces: float = 0
    too_small: float = 0
    inward: float = 0  # crossings of a line
    outward: float = 0
    line_seconds: float = 0  # of `seconds_seen`, those with a line
    zone_seconds: float = 0  # and those with a zone
    occupied_seconds: float = 0  # in the zone, summed over people
    visits: float = 0  # stays in the zone that have ended
    visit_seconds: float = 0
    gender_doubt: float = 0  # see `shares.weigh_face`
    peak_occupancy: float = 0  # the one field that is a maximum
    evidence: np.ndarray = field(default_factory=lambda: np.zeros(len(EVIDENCE)))
    # [gender, band]. A model without gender gives half of each face to each.
    ages: np.ndarray = field(default_factory=lambda: np.zeros((2, len(AGE_BANDS))))

    def add_face(self, probabilities: Probabilities, height: float, info: ModelInfo) -> None:
        """Count one face.

        Args:
            probabilities: The model's answers for it, by task, as in `Face.probabilities`.
            height: Its height in pixels. Under `MIN_FACE` it is counted apart, and not judged.
            info: The model's description, which holds its known errors.
        """
        if height < MIN_FACE:
            self.too_small += 1
            return
        self.faces += 1
        p_female = 0.5
        if GENDER in info.tasks:
            p_female = float(probabilities["gender"][0])
            index, doubt = weigh_face(p_female, height, info.gender_rates)
            self.evidence[index] += 1
            self.gender_doubt += doubt
        if "age" in probabilities:
            bands = corrected_bands(probabilities["age"], info.age_confusion)
            self.ages += np.outer([p_female, 1 - p_female], bands)

    def __add__(self, other: Totals) -> Totals:
        total = Totals(**{name: value + vars(other)[name] for name, value in vars(self).items()})
        total.peak_occupancy = max(self.peak_occupancy, other.peak_occupancy)
        return total

    def to_dict(self) -> dict[str, float]:
        """A number for each of `SUM_FIELDS` and `MAX_FIELDS`."""
        scalars = [float(getattr(self, name)) for name in _SCALARS]
        values = [*scalars, *self.evidence.tolist(), *self.ages.ravel().tolist()]
        return dict(zip(_FIELDS, values, strict=True))

    @classmethod
    def from_dict(cls, stored: Mapping[str, float | None]) -> Totals:
        """The reverse of `to_dict`. A field that is missing or None is 0."""
        values = [float(stored.get(name) or 0) for name in _FIELDS]
        arrays = np.array(values[len(_SCALARS) :])
        evidence, ages = arrays[: len(EVIDENCE)], arrays[len(EVIDENCE) :].reshape(2, -1)
        return cls(**dict(zip(_SCALARS, values, strict=False)), evidence=evidence, ages=ages)


# Databases store these names, so they keep their meaning for good.
_SCALARS = [item.name for item in fields(Totals) if item.type is float]
_FIELDS = (
    *_SCALARS,
    *(f"evidence_{index}" for index in range(len(EVIDENCE))),
    *(f"ages_{gender}_{band}" for gender in GENDER.classes for band in BAND_NAMES),
)
MAX_FIELDS = ("peak_occupancy",)
SUM_FIELDS = tuple(name for name in _FIELDS if name not in MAX_FIELDS)
