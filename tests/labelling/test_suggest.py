import csv

import openpyxl
from pictures import TINY

import softbio
from softbio.data.reading import read_dataset
from softbio.runs.folder import RunFolder


def test_from_a_run(cli, shapes, tmp_path):
    first = softbio.train(
        shapes, out=tmp_path / "a", task="gender", labels=40, **TINY | {"steps": 2}
    )
    command = ["suggest", first.folder, "-n", 7, "--output", output := tmp_path / "next.csv"]
    assert cli(*command).code == 0
    roles = {record.path: record.role for record in RunFolder(first).read_split()}
    listed = read_dataset(output).samples
    assert [(roles[s.path], s.picked) for s in listed] == [("unlabelled", "chosen")] * 7
    assert (tmp_path / "next-sheet.jpg").exists()
    assert "may hold your labels" in cli(*command).err


def test_from_a_plain_folder_in_rounds_through_a_spreadsheet(folder, truth, tmp_path):
    first = softbio.suggest(folder, 30, workbook_file := tmp_path / "first.xlsx", task="tint")
    workbook = openpyxl.load_workbook(workbook_file)
    for path, tint, *_ in workbook.active.iter_rows(min_row=2):
        assert tint.number_format == "@"
        tint.value = truth[path.value.removeprefix("Tromsø/")].label("tint")
    workbook.save(workbook_file)
    assert {(s.picked, s.split) for s in read_dataset(workbook_file).samples} == {(None, None)}

    output = tmp_path / "second.csv"
    second = softbio.suggest(folder, 10, output, labels=workbook_file, task="tint")
    assert len({*first, *second}) == 40
    assert output.read_bytes().startswith(b"\xef\xbb\xbf")  # or Excel misreads the ø
    with output.open(encoding="utf-8-sig", newline="") as file:
        assert {row["picked"] for row in csv.DictReader(file)} == {"chosen"}
    assert [sample.path for sample in read_dataset(output).samples] == second
