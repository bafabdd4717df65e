import pytest

from softbio import SoftbioError
from softbio.core.tasks import class_task


@pytest.mark.parametrize(
    ("name", "classes", "trait"),
    [
        ("origin", {"white", "black"}, "ethnicity"),
        ("group", {"EastAsian", "other"}, "ethnicity"),
        ("is_asian", {"yes", "no"}, "ethnicity"),
        ("ethnic_group", {"a", "b"}, "ethnicity"),
        ("religion", {"a", "b"}, "religion"),
        ("class", {"Muslim", "other"}, "religion"),
        ("sexual_orientation", {"a", "b"}, "sexual orientation"),
        ("orientation", {"gay", "straight"}, "sexual orientation"),
    ],
)
def test_sensitive_traits_are_refused(name, classes, trait):
    with pytest.raises(SoftbioError, match=f"does not predict {trait}"):
        class_task(name, classes)


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("site", {"Indianapolis", "Christiansand"}),
        ("hair", {"white", "black"}),
        ("colour", {"white", "black", "red"}),
        ("orientation", {"left", "straight"}),
        ("braces", {"yes", "no"}),
    ],
)
def test_harmless_traits_are_not(name, classes):
    assert class_task(name, classes).classes == tuple(sorted(classes))
