"""Which columns a run learns."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from softbio.core.errors import SoftbioError
from softbio.core.tasks import check_trait
from softbio.data.labels import LABEL_COLUMNS
from softbio.data.samples import Sample

log = logging.getLogger(__name__)
_BUILT_IN = ("gender", "age")
_BOOKKEEPING = ("number", "id", "notes", "comment")  # columns that are never anyone's labels


def choose_tasks(samples: Sequence[Sample], asked: Sequence[str] = ()) -> list[str]:
    """The names of the tasks to learn: those `asked` for, or else those that are plainly meant.

    Raises SoftbioError for a trait that softbio never learns, and where the only labels are in
    columns that may as well be something else, such as a camera's name.
    """
    values = defaultdict(set)
    for sample in samples:
        for column, value in sample.columns.items():
            values[column].add(value)
    names = list(dict.fromkeys(asked)) or _plain_tasks(samples, sorted(values))
    for name in names:
        if name not in _BUILT_IN:
            check_trait(name, values[name])
    return names


def _plain_tasks(samples: Sequence[Sample], columns: list[str]) -> list[str]:
    if names := [name for name in _BUILT_IN if any(sample.label(name) for sample in samples)]:
        return names
    columns = [column for column in columns if column not in _BOOKKEEPING]
    if not columns:
        log.info("No image has a label, so the tasks are gender and age")
        return list(_BUILT_IN)
    generic = [column for column in columns if column in LABEL_COLUMNS]
    if len(generic) == 1:
        return generic
    if len(columns) == 1 and any(sample.picked for sample in samples):  # `label` wrote the file
        return columns
    listed = ", ".join(f"'{column}'" for column in columns)
    raise SoftbioError(
        f"no image has a gender or an age, but there are values under {listed}; to learn those, "
        f"add --task {columns[0]}; to learn without labels, add --task gender --task age"
    )
