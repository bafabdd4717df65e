import pytest
from pictures import save_noise

from softbio import SoftbioError
from softbio.data.reading import read_dataset
from softbio.labelling.label_file import Answer, LabelFile


@pytest.fixture
def images(tmp_path):
    return [str(save_noise(tmp_path / name, 0)) for name in ("a.png", "é.png", "=c.png")]


def test_a_users_file_keeps_its_rows_columns_and_delimiter(images, tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text('Spring\nFile;Sex;Notes\na.png;;"x; y"\ngone.png;F;\n')
    LabelFile(path).save("gender", {images[0]: Answer("male", "random")})
    LabelFile(path).save("age", {images[1]: Answer("3-9", "chosen")})
    assert path.read_text(encoding="utf-8") == (
        '\ufeffSpring\nFile;Sex;Notes;picked;age\na.png;male;"x; y";random;\n'
        "gone.png;F;;;\né.png;;;chosen;3 to 9\n"
    )
    assert read_dataset(path).samples[1].age == (3, 9)


def test_edits_by_another_program_are_kept(images, tmp_path):
    file = LabelFile(tmp_path / "labels.csv")
    file.save("gender", {images[0]: Answer("male", "chosen")})
    with file.path.open("a", encoding="utf-8") as other:
        other.write("é.png,female,\n")
    file.save("gender", {images[2]: Answer("male", "chosen")})
    assert [s.gender for s in read_dataset(file.path).samples] == ["male", "female", "male"]
    assert "\n'=c.png" in file.path.read_text(encoding="utf-8")


def test_genders_under_another_name_stay_labels(images, tmp_path):
    (path := tmp_path / "labels.csv").write_text("path,label\na.png,female\n")
    LabelFile(path).save("gender", {images[1]: Answer("male", "chosen")})
    assert [s.gender for s in read_dataset(path).samples] == ["female", "male"]


def test_taking_back_one_task_leaves_the_other(images, tmp_path):
    file = LabelFile(tmp_path / "labels.csv")
    file.save("gender", {images[0]: Answer("male", "chosen")})
    file.save("age", {images[0]: Answer("34", "chosen"), images[1]: Answer("5", "chosen")})
    file.save("age", {images[0]: Answer(None, "chosen"), images[1]: Answer(None, None)})
    assert [(s.gender, s.age) for s in read_dataset(file.path).samples] == [("male", None)]


def test_a_failed_write_is_told_and_changes_nothing(images, tmp_path, monkeypatch):
    file = LabelFile(tmp_path / "labels.csv")
    file.save("gender", {images[0]: Answer("male", "chosen")})

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(SoftbioError, match=r"not saved.*No space"):
        file.save("gender", {images[0]: Answer("female", "chosen")})
    assert file.answer(images[0], "gender").label == "male"
    assert read_dataset(file.path).samples[0].gender == "male"
