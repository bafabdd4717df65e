"""What the user is asked of each image, and which answers count."""

import re
from collections.abc import Iterable, Sequence

from softbio.core.errors import SoftbioError
from softbio.core.tasks import AGE, GENDER, Task, band_name, check_trait, class_task
from softbio.data.labels import MISSING, folder_gender, parse_age, plain_spelling
from softbio.data.samples import Sample
from softbio.data.table import PATH_COLUMNS, column_name

_LONGEST_NAME = 60


def task_name(text: str) -> str:
    """The column for a task as the user typed it. Raises SoftbioError if it cannot be one."""
    name = column_name(text)
    if not re.fullmatch(rf"\w[\w-]{{0,{_LONGEST_NAME - 1}}}", name):
        raise SoftbioError(
            f"name the task with up to {_LONGEST_NAME} letters and digits, such as glasses"
        )
    if name in (*PATH_COLUMNS, "number"):
        raise SoftbioError(f"'{name}' means something else in a label file; choose another name")
    check_trait(name, ())
    return name


def define_task(name: str, classes: Sequence[str], samples: Iterable[Sample]) -> Task | None:
    """The task with the classes given and any that `samples` have. None if those are too few."""
    name = task_name(name)
    given = [" ".join(text.split()) for text in classes if text.strip()]
    if name in ("gender", "age"):
        if given and (name == "age" or set(map(folder_gender, given)) != set(GENDER.classes)):
            raise SoftbioError(
                f"{name} has its own classes; for others, give the task another name"
            )
        return GENDER if name == "gender" else AGE
    for text in given:
        if text.lower() in MISSING:
            raise SoftbioError(f"a label file reads '{text}' as no label; skip such images instead")
        if len(text) > _LONGEST_NAME or not text.isprintable():
            raise SoftbioError(f"name each class with up to {_LONGEST_NAME} printable characters")
    in_file = sorted({label for sample in samples if (label := sample.label(name))})
    # The order is the user's, as it gives the keys; the spelling is the file's.
    spelled = {plain_spelling(text): text for text in (*given, *in_file)}
    class_task(name, set(spelled.values()))
    return Task(name, tuple(spelled.values())) if len(spelled) > 1 else None


def read_answer(task: Task, text: str) -> str:
    """An answer as `Sample.label` gives it. Raises SoftbioError if it is none."""
    if task != AGE:
        if text not in task.classes:
            raise SoftbioError(f"'{text}' is not one of: {', '.join(task.classes)}")
        return text
    try:
        age = parse_age(text)
    except ValueError as error:
        raise SoftbioError(str(error).removesuffix(", or leave it empty")) from error
    if age is None:
        raise SoftbioError("type an age such as 34 or 30-39, or skip the image")
    return band_name(age)
