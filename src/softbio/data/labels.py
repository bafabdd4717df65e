"""Read genders, ages and split names as people write them. What is ambiguous is a ValueError."""

import functools
import re
import unicodedata

from softbio.core.tasks import MAX_AGE, AgeRange

OLDEST = 130
# How people, spreadsheets, R and pandas write that a cell has no value.
MISSING = {
    "", "-", "--", "–", "—", "?", "??", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n",
    "unknown", "unsure", "unlabeled", "unlabelled", "#div/0!", "#value!", "#ref!", "#name?",
}  # fmt: skip
UNKNOWN = MISSING | {"none", "u"}  # in a class column these two can be classes: glasses = none
# Names that say only that a column holds the labels, not what they are labels of.
LABEL_COLUMNS = ("label", "labels", "class", "class_name", "category", "choice", "target")
_GENDERS = {
    **dict.fromkeys(("f", "w", "female", "females", "woman", "women", "girl", "girls"), "female"),
    **dict.fromkeys(("m", "male", "males", "man", "men", "boy", "boys"), "male"),
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_EXACT = re.compile(r"(\d+)([.,]\d+)?")
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?e[-+]\d\d")  # as NumPy's savetxt writes every number
_RANGE = re.compile(r"(\d+) ?(?:[-–—_]|to) ?(\d+)|[(\[](\d+), ?(\d+)[)\]]")
_OPEN = re.compile(r"(\d+) ?\+|(?:more than|over|>=?) ?(\d+)")
_WHOLE_NUMBER = re.compile(r"0*(\d+)([.,]00?)?")
_DATE = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|\d+[-/.]\d+[-/.]|\d/\d")


@functools.lru_cache(1024)
def parse_gender(text: str) -> str | None:
    word = plain_spelling(text)
    if word in UNKNOWN or word in _GENDERS:
        return _GENDERS.get(word)
    if re.fullmatch(r"[-+]?[\d.,]+|true|false", word):
        raise ValueError(
            f"gender {text!r} is ambiguous, as data sets number the genders in opposite ways; "
            "write female or male"
        )
    raise ValueError(f"gender {text!r} is not understood; write female or male, or leave it empty")


def folder_gender(name: str) -> str | None:
    """The gender in a folder name such as `Men`, `male_faces` or `femaleeyes`."""
    letters = re.sub(r"[\W\d_]", "", name.lower())
    return _GENDERS.get(re.sub(r"(eye|face|image|photo|pic|picture|crop)s?", "", letters))


@functools.lru_cache(1024)
def parse_age(text: str) -> AgeRange | None:
    value = re.sub(r" ?(years?( old)?|yrs?|y)$", "", " ".join(text.lower().split()))
    if value in UNKNOWN:
        return None
    if match := _EXACT.fullmatch(value):
        low = high = int(match[1])  # an age is the years completed
    elif _SCIENTIFIC.fullmatch(value):
        low = high = int(float(value.replace(",", ".")))
    elif match := _RANGE.fullmatch(value):
        low, high = (int(end) for end in match.groups() if end)
    elif match := _OPEN.fullmatch(value):
        low = int(match[1] or match[2])
        high = max(low, MAX_AGE)
    elif _DATE.search(value):
        raise ValueError(
            f"age {text!r} looks like a range that a spreadsheet turned into a date; "
            "format the column as text and type the range again, such as 3-9"
        )
    else:
        raise ValueError(
            f"age {text!r} is not understood; write 34, 30-39 or 70+, or leave it empty"
        )
    if not low <= high <= OLDEST:
        raise ValueError(f"age {text!r} is not an age, or a rising range, from 0 to {OLDEST}")
    return low, high


@functools.lru_cache(1024)
def plain_spelling(text: str) -> str:
    """The same for names that differ only in case, spacing, a full stop or how accents are stored.

    Also for 7, 7.0 and 007, as spreadsheets and pandas turn one into another.
    """
    name = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(name)) else name


def folder_split(name: str) -> str | None:
    return _SPLITS.get(name.strip().lower())


def parse_split(text: str) -> str | None:
    if text.strip().lower() not in UNKNOWN and not folder_split(text):
        raise ValueError(f"split {text!r} is not understood; write train, val or test")
    return folder_split(text)
