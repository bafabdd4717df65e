import csv
import json

import pytest
from pictures import save_noise

from softbio import SoftbioError
from softbio.data.reading import read_dataset

ADDRESSES = [
    "/data/upload/3/0a1b2c3d-first_one.png",
    "/data/local-files/?d=set/left/b%C3%A9.png",
    "s3://bucket/right/bé.png",
]
ANSWERS = [("Female", 34), ("Male", 51), None]


@pytest.fixture
def export(tmp_path):
    for seed, name in enumerate(["in/first one.png", "left/bé.png", "right/bé.png"]):
        save_noise(tmp_path / name, seed)
    return tmp_path / "project"


def result(name, value):
    return {"from_name": name, "to_name": "image", "value": value}


def write_json(path):
    tasks = []
    for address, answer in zip(ADDRESSES, ANSWERS, strict=True):
        guess = [result("choice", {"choices": ["Male"]})]
        task = {
            "data": {"image": address},
            "predictions": [{"result": guess}],
            "annotations": [{"was_cancelled": True, "result": guess}],
        }
        if answer:
            given = [
                result("choice", {"choices": answer[:1]}),
                result("age", {"number": answer[1]}),
            ]
            task["annotations"].append({"was_cancelled": False, "result": given})
        tasks.append(task)
    path.write_text(json.dumps(tasks))


def flat_rows():
    for number, (address, answer) in enumerate(zip(ADDRESSES, ANSWERS, strict=True)):
        row = {"image": address, "id": number, "annotator": 1, "annotation_id": number}
        yield row | ({"choice": answer[0], "age": [{"number": answer[1]}]} if answer else {})


def write_minimal_json(path):
    path.write_text(json.dumps(list(flat_rows())))


def write_csv(path):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, sorted(next(flat_rows())), quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        for row in flat_rows():
            writer.writerow(row | ({"age": json.dumps(row["age"])} if "age" in row else {}))


@pytest.mark.parametrize(
    ("write", "suffix"), [(write_json, ".json"), (write_minimal_json, ".json"), (write_csv, ".csv")]
)
def test_each_export_gives_the_same_table(export, write, suffix):
    write(path := export.with_suffix(suffix))
    samples = read_dataset(path).samples
    assert [(s.path, s.gender, s.age) for s in samples] == [
        (str(export.parent / "in/first one.png"), "female", (34, 34)),
        (str(export.parent / "left/bé.png"), "male", (51, 51)),
        (str(export.parent / "right/bé.png"), None, None),
    ]
    assert samples[0].columns == {"choice": "Female"}


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([{"image": "/data/upload/1/0a1b2c3d-bé.png"}], "task 1: .*bé.png could be"),
        ([{"image": "a.png", "label": [{"x": 1, "rectanglelabels": ["a"]}]}], "labels a region"),
        ({"images": []}, "not a Label Studio export"),
        ([3], "not a Label Studio export"),
    ],
)
def test_what_cannot_be_read_is_explained(export, tasks, message):
    (path := export.with_suffix(".json")).write_text(json.dumps(tasks))
    with pytest.raises(SoftbioError, match=message):
        read_dataset(path)
