"""Recognise genders and ages in a label file's columns when those have other names."""

from pathlib import Path

from softbio.data.labels import LABEL_COLUMNS, folder_gender, parse_age, plain_spelling
from softbio.data.table import Record, located

_YES, _NO = {"1", "true", "yes", "y", "x"}, {"0", "-1", "false", "no", "n"}
_RARE = 0.02  # of the rows: a value rarer than this among genders is a slip, not a third class


def name_plain_labels(path: Path, records: list[Record]) -> str | None:
    """Fill in `gender` or `age` from columns that plainly hold it under another name. Says how."""
    values: dict[str, set[str]] = {}
    for _, record in records:
        for column, value in record.items():
            if value and column != "path":
                values.setdefault(column, set()).add(value)

    def copy(column: str, task: str) -> str:
        for _, record in records:
            value = record.get(column, "")
            record[task] = (folder_gender(value) or "") if task == "gender" else value
        return f"column '{column}' read as {task}"

    if "gender" not in values:
        flags = {
            column: gender
            for column in values
            if (
                gender := folder_gender(
                    column.removeprefix("gender_").removeprefix("sex_").removeprefix("is_")
                )
            )
            and len(column) > 1  # `w` and `m` are more often a width and a month
            and {plain_spelling(value) for value in values[column]} <= _YES | _NO
        }
        if flags:
            for line, record in records:
                with located(path, line):
                    record["gender"] = _flagged_gender(record, flags)
            return f"columns {' and '.join(flags)} read as gender"
        worded = [
            column
            for column, seen in values.items()
            if all(map(folder_gender, seen))
            # Under any other name, M and W alone may be sizes or weekdays.
            and (column in LABEL_COLUMNS or any(len(value) > 1 for value in seen))
        ]
        generic = [column for column in worded if column in LABEL_COLUMNS]
        if len(generic or worded) == 1:
            return copy((generic or worded)[0], "gender")
        for column in values.keys() & LABEL_COLUMNS:
            _refuse_mistyped_genders(path, records, column, values[column])
    if "age" not in values:
        for column in LABEL_COLUMNS:
            if column in values and all(map(_is_age_range, values[column])):
                return copy(column, "age")
    return None


def _flagged_gender(record: dict[str, str], flags: dict[str, str]) -> str:
    """The gender that one-hot columns give. A lone `male` column's 0 means female."""
    cells = {gender: plain_spelling(record.get(column, "")) for column, gender in flags.items()}
    marked = [gender for gender, cell in cells.items() if cell in _YES]
    if len(marked) > 1:
        raise ValueError("both female and male are marked; clear one")
    if len(cells) == 1 and set(cells.values()) <= _NO:
        return "male" if "female" in cells else "female"
    return marked[0] if marked else ""


def _refuse_mistyped_genders(
    path: Path, records: list[Record], column: str, seen: set[str]
) -> None:
    """A rare slip among genders must not turn them into three classes with no meaning."""
    others = [
        (line, r[column]) for line, r in records if r.get(column) and not folder_gender(r[column])
    ]
    if {"female", "male"} <= set(map(folder_gender, seen)) and 0 < len(others) <= _RARE * len(
        records
    ):
        line, value = others[0]
        with located(path, line):
            raise ValueError(f"{value!r} stands among genders; write female or male, or clear it")


def _is_age_range(text: str) -> bool:
    try:
        age = parse_age(text)
    except ValueError:
        return False
    return age is not None and age[0] < age[1]
