import json

import pytest
from pictures import save_noise, table


@pytest.fixture
def photo(tmp_path):
    return save_noise(tmp_path / "photo.png", 0)


@pytest.fixture
def damaged(tmp_path):
    (tmp_path / "damaged.jpg").touch()
    return tmp_path / "damaged.jpg"


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_reading_nothing_keeps_earlier_output(cli, photo, damaged, tmp_path, name):
    cli("predict", photo, "--output", output := tmp_path / name)
    earlier = output.read_bytes()
    done = cli("predict", damaged, "--output", output)
    assert (done.code, output.read_bytes()) == (1, earlier)
    assert "left as it was" in done.err


def test_reading_something_replaces_it_with_every_row(cli, photo, damaged, tmp_path):
    cli("predict", damaged, "--output", output := tmp_path / "rows.csv")
    assert [row["status"] for row in table(output.read_text())] == ["unreadable"]
    cli("predict", damaged, photo, "--output", output)
    assert [row["status"] for row in table(output.read_text())] == ["unreadable", "no_face"]


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("rows.csv", lambda header, row: [f"{header},label", f"{row},female"]),
        ("rows.csv", lambda header, row: [f"label,{header}", f"female,{row}"]),
        ("rows.csv", lambda header, row: [header.replace(",x,", ",label,x,"), f"{row},"]),
        ("rows.csv", lambda header, row: [header, f"{row},a note"]),
        ("rows.csv", lambda header, row: ["path,gender", "a.jpg,male"]),
        ("rows.jsonl", lambda row: [row, json.dumps(json.loads(row) | {"label": "male"})]),
        ("rows.jsonl", lambda row: ["a note"]),
    ],
)
def test_a_users_work_is_never_replaced(cli, photo, tmp_path, name, edit):
    cli("predict", photo, "--output", output := tmp_path / name)
    output.write_text(edited := "\n".join(edit(*output.read_text().splitlines())))
    done = cli("predict", photo, "--output", output)
    assert (done.code, output.read_text()) == (2, edited)
    assert "choose another name" in done.err


def test_the_output_of_another_model_or_a_video_is_replaced(cli, photo, tmp_path):
    cli("predict", photo, "--output", output := tmp_path / "rows.csv")
    earlier = output.read_text()
    output.write_text(earlier.splitlines()[0] + ",glasses,p_glasses,time,track\n")
    assert cli("predict", photo, "--output", output).code == 0
    assert output.read_text() == earlier
