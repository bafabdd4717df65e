import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import save_noise

from softbio import SoftbioError
from softbio.core.tables import protect, unprotect
from softbio.data.labels import parse_age
from softbio.data.reading import read_dataset

CLEAN = "path,gender,age\nin/a.png,female,34\nin/b.png,male,20-29\nin/é.png,,\n"


@pytest.fixture
def read(tmp_path):
    for seed, name in enumerate("abé"):
        save_noise(tmp_path / f"in/{name}.png", seed)

    def read_text(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return read_dataset(tmp_path / "labels.csv")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("34", "34,0"),
        "Labels, spring,\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("female", " Woman ").replace("male", "M").replace("20-29", "20 – 29"),
        CLEAN.replace("/", "\\").replace("é", "e\u0301"),
        CLEAN.replace("path,gender,age", "File Name, Sex, AGE").replace("\n", ",,\n"),
        CLEAN + CLEAN,
        CLEAN.replace(",,", ""),
    ],
)
def test_spreadsheet_variants_give_the_same_table(read, text):
    expected = read(CLEAN).samples
    assert [(s.gender, s.age) for s in expected] == [
        ("female", (34, 34)),
        ("male", (20, 29)),
        (None, None),
    ]
    assert read(text).samples == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("female", "1", "line 2: gender '1' is ambiguous.*write female or male"),
        ("20-29", "Oct-19", "line 3: .*turned into a date"),
        ("20-29", "2027-03-09", "line 3: .*turned into a date"),
        ("20-29", "46455", "line 3: .*from 0 to 130"),
        ("34", "34,5", "line 2: more cells"),
        ("in/a", '"in/a', "line 2: a quotation mark"),
        ("path", "picture", "no header row"),
        ("age", "gender", "two columns"),
    ],
)
def test_what_is_ambiguous_is_explained(read, old, new, message):
    with pytest.raises(SoftbioError, match=f"labels.csv.*{message}"):
        read(CLEAN.replace(old, new))


def test_one_class_spelled_several_ways(read):
    samples = read("path,site\nin/a.png,Zürich\nin/b.png,ZU\u0308RICH.\n").samples
    assert [sample.label("site") for sample in samples] == ["Zürich", "Zürich"]


def test_other_encodings_are_named(read):
    with pytest.raises(SoftbioError, match="CSV UTF-8"):
        read(CLEAN, "utf-16")


def test_missing_images_are_kept_apart(read):
    dataset = read(CLEAN + "in/gone.png,male,3\n")
    assert (len(dataset.samples), dataset.missing[0].path[-8:]) == (3, "gone.png")


@settings(derandomize=True, database=None)
@given(
    st.integers(0, 100),
    st.integers(0, 30),
    st.sampled_from(["{}-{}", "({}, {})", "{} to {} years"]),
)
def test_ranges_round_trip(low, width, form):
    assert parse_age(form.format(low, low + width)) == (low, low + width)
    assert parse_age(f"{low}.7") == (low, low)
    assert parse_age(f"{low}+") == (low, 100)


@settings(derandomize=True, database=None)
@given(st.text("0123456789-+.,() toyers/", max_size=8))
def test_any_text_is_a_valid_age_or_refused(text):
    try:
        age = parse_age(text)
    except ValueError as error:
        assert repr(text) in str(error)
    else:
        assert age is None or 0 <= age[0] <= age[1] <= 130


@settings(derandomize=True, database=None)
@given(st.text("='+-@ a", max_size=5))
def test_protecting_a_cell_is_reversible(text):
    assert unprotect(protect(text)) == text
    assert not protect(text).startswith(tuple("=+-@"))
