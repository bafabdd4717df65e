"""A run's record of each image: which part it played, and which of its labels were visible."""

from collections.abc import Mapping
from dataclasses import dataclass

from softbio.data.labels import parse_age
from softbio.data.samples import Sample
from softbio.data.splits import HELD_OUT, TRAINING

COLUMNS = ("path", "role", "digest", "subject")  # then one for each task


@dataclass(frozen=True, slots=True)
class SplitRecord:
    """One line of `split.csv`."""

    path: str
    role: str  # one of TRAINING or HELD_OUT, or "excluded"
    digest: bytes  # of the file's content, as in its fingerprint
    subject: str | None
    labels: Mapping[str, str]  # by task; a missing or hidden label has no key

    @classmethod
    def from_cells(cls, cells: Mapping[str, str]) -> SplitRecord:
        labels = {task: label for task, label in cells.items() if label and task not in COLUMNS}
        digest = bytes.fromhex(cells["digest"])
        return cls(cells["path"], cells["role"], digest, cells["subject"] or None, labels)

    @property
    def trained_on(self) -> bool:
        return self.role in TRAINING

    @property
    def held_out(self) -> bool:
        return self.role in HELD_OUT

    def sample(self) -> Sample:
        """The image with its visible labels. Its split is "train", "val", "test" or None."""
        columns = dict(self.labels)
        gender, age = columns.pop("gender", None), parse_age(columns.pop("age", ""))
        split = self.role if self.held_out else "train" if self.trained_on else None
        return Sample(self.path, gender, age, self.subject, split, columns)
