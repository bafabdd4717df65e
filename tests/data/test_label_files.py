import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import save_noise

import softbio
from softbio import SoftbioError
from softbio.core.tables import protect, unprotect
from softbio.data.labels import parse_age
from softbio.data.reading import read_dataset
from softbio.data.samples import Sample
from softbio.data.task_choice import choose_tasks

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
        CLEAN.replace("female", " Woman. ").replace("male", "M").replace("20-29", "20 – 29"),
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
    assert parse_age(f"{low:.18e}") == parse_age(f"{low:.2E}".replace(".", ",")) == (low, low)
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


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nin/a.png,female\nin/b.png,Male\nin/é.png,\n",
        "path,person_type\nin/a.png,woman\nin/b.png,man\nin/é.png,NA\n",
        "path,female,male\nin/a.png,1,0\nin/b.png,0.0,1.0\nin/é.png,0,0\n",
        "path,is_male\nin/a.png,FALSE\nin/b.png,TRUE\nin/é.png,\n",
    ],
)
def test_genders_under_another_name_are_learned(read, text):
    samples = read(text).samples
    assert [sample.gender for sample in samples] == ["female", "male", None]
    assert choose_tasks(samples) == ["gender"]


def test_both_genders_marked(read):
    with pytest.raises(SoftbioError, match="line 2: both female and male"):
        read("path,female,male\nin/a.png,1,1\n")


def test_a_slip_among_genders_is_not_a_third_class(read):
    with pytest.raises(SoftbioError, match="line 102: 'femal'"):
        read("path,label\n" + "in/a.png,female\nin/b.png,male\n" * 50 + "in/é.png,femal\n")


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("path,label\nin/a.png,20-29\nin/b.png,70+\n", ["age"]),
        ("path,label,site\nin/a.png,hat,x\nin/b.png,cap,y\n", ["label"]),
        ("path,glasses,picked\nin/a.png,yes,random\nin/b.png,no,chosen\n", ["glasses"]),
        ("path,gender,number\nin/a.png,,1\nin/b.png,,2\n", ["gender", "age"]),
    ],
)
def test_tasks_that_are_plainly_meant(read, text, tasks):
    assert choose_tasks(read(text).samples) == tasks


def test_a_column_of_unknown_meaning_is_named(read):
    samples = read("path,glasses\nin/a.png,yes\nin/b.png,no\n").samples
    with pytest.raises(SoftbioError, match="add --task glasses"):
        choose_tasks(samples)
    assert choose_tasks(samples, ["glasses"]) == ["glasses"]


@pytest.mark.parametrize("word", ["NA", "nan", "?", "N/A", "#N/A", "#REF!", "null", "<NA>"])
def test_words_for_no_value_are_no_class_or_subject(read, word):
    text = f"path,glasses,subject,split\nin/a.png,{word},{word},{word}\nin/b.png,none,U,test\n"
    assert [(s.columns, s.subject, s.split) for s in read(text).samples] == [
        ({}, None, None),
        ({"glasses": "none"}, "U", "test"),
    ]


def test_one_subject_written_as_different_numbers_in_different_files(read, tmp_path):
    read("path,subject\nin/a.png,7\nin/b.png,007\n")
    (tmp_path / "more.csv").write_text("path,subject\nin/é.png,7.0\n", encoding="utf-8")
    samples = read_dataset([tmp_path / "labels.csv", tmp_path / "more.csv"]).samples
    assert [sample.subject for sample in samples] == ["7"] * 3


def test_rows_for_one_file_are_joined_and_what_they_dispute_is_dropped(read, tmp_path):
    dataset = read(CLEAN + "in/a.png,male,30-39\nin/é.png,female,\n")
    assert [(s.gender, s.age) for s in dataset.samples] == [
        (None, (34, 34)),
        ("male", (20, 29)),
        ("female", None),
    ]
    assert dataset.disputed == {str(tmp_path / "in/a.png"): ["gender"]}
    assert softbio.inspect(tmp_path / "labels.csv")["conflicts"]["gender"] == 1


def test_rows_for_one_file_are_not_compared_in_pairs(read, monkeypatch):
    comparisons = []
    monkeypatch.setattr(Sample, "__eq__", lambda *_: comparisons.append(1))
    dataset = read("path,frame\n" + "".join(f"in/a.png,{n}\n" for n in range(500)))
    assert len(dataset.samples) == 1
    assert len(comparisons) < 500


def test_a_folder_is_read_with_the_label_file_in_it(read, tmp_path):
    read("path,gender\nin/a.png,female\n")
    assert [s.gender for s in read_dataset(tmp_path).samples] == ["female", None, None]


def test_a_workbook_gives_the_same_table(read, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the labels"])
    sheet = workbook.create_sheet("labels")
    for row in (
        ["Spring"],
        [],
        ["Path", "Sex", "Age"],
        ["in/a.png", "F", 34.0],
        ["in/b.png", "male", "20-29"],
        ["in/é.png"],
    ):
        sheet.append(row)
    workbook.save(path := tmp_path / "labels.xlsx")
    assert read_dataset(path).samples == read(CLEAN).samples
    sheet["C5"] = datetime.date(2026, 3, 9)
    workbook.save(path)
    with pytest.raises(SoftbioError, match=r"row 5: .*turned into a date"):
        read_dataset(path)
    path.write_text(CLEAN, encoding="utf-8")
    with pytest.raises(SoftbioError, match="not an Excel workbook"):
        read_dataset(path)
