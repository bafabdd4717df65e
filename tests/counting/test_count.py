"""`softbio count` and `softbio chart`, as users call them."""

import json
import signal
import subprocess
import sys
from datetime import datetime

import av
import numpy as np
import pytest
from pictures import scene, table, write_video
from PIL import Image
from streams import JpegCamera, free_port, wait_until
from walking import BLUE, RED, film, path, view

import softbio
from softbio.counting.periods import SavedRow, add_up

# As the first release wrote them.
FIRST_CSV = (
    "start,end,faces,female_share,female_low,female_high,too_small,age_0_2,age_3_9,age_10_19,"
    "age_20_29,age_30_39,age_40_49,age_50_59,age_60_69,age_70_up\n"
    "0,60.0,6,0.499,0.237,0.76,0,0.0,0.0,0.6,3.1,1.9,0.4,0.1,0.0,0.0\n"
    "60.0,120.0,0,,,,0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0\n"
)
FIRST_JSONL = "".join(
    json.dumps({name: json.loads(cell or "null") for name, cell in row.items()}) + "\n"
    for row in table(FIRST_CSV)
)


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    """Six seconds: one person walks in, and then another out."""
    first, second = path((0, -60), (2, 560)), path((4, 540), (6, -60))
    pictures = film(6, lambda t: view((first(t), RED), (second(t), BLUE)))
    return write_video(tmp_path_factory.mktemp("door") / "door.mp4", pictures)


def read(file):
    text = file.read_text()
    return table(text) if file.suffix == ".csv" else list(map(json.loads, text.splitlines()))


def test_each_person_counts_once_and_nothing_else_is_written(cli, door, tmp_path):
    rows = table(cli("count", door, "--every", 2, "--chart", tmp_path / "chart.png").out)
    assert list(rows[0])[:21] == [
        *table(FIRST_CSV)[0], "time", "seconds_seen", "source", "female", "male",
    ]  # fmt: skip
    assert [(float(r["start"]), int(r["faces"])) for r in rows] == [(0, 1), (2, 0), (4, 1)]
    assert [file.name for file in tmp_path.iterdir()] == ["chart.png"]
    (row,) = table(cli("count", door, "--line", "0.5,0,0.5,1").out)
    assert (row["faces"], row["in"], row["out"]) == ("2", "1", "1")


def test_photos_are_one_row_with_small_faces_apart(portrait, predictor, tmp_path):
    Image.fromarray(scene(portrait, [(0, 0), (200, 0)])).save(tmp_path / "near.png")
    Image.fromarray(scene(portrait, [(50, 50)], height=58)).save(tmp_path / "far.png")
    for sources in (tmp_path, sorted(tmp_path.iterdir())):
        (window,) = softbio.count(sources, predictor)
        assert (window.faces, window.too_small, window.source) == (2, 1, str(tmp_path))
    Image.fromarray(view()).save(tmp_path / "empty.png")
    (window,) = softbio.count(tmp_path / "empty.png", predictor)
    assert (window.row()["faces"], window.row()["seconds_seen"]) == (0, None)


def test_a_folder_of_recordings_with_a_broken_one(cli, door, tmp_path):
    (tmp_path / "1.mp4").write_bytes(b"not a video")
    with av.open(str(door)) as source, av.open(str(tmp_path / "2.mp4"), "w") as copy:
        copy.metadata["creation_time"] = "2026-03-02T09:30:00Z"
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            copy.mux(packet)
    done = cli("count", tmp_path, door)
    broken, dated, undated = table(done.out)
    assert (done.code, broken["faces"], dated["faces"], undated["faces"]) == (1, "", "2", "2")
    assert datetime.fromisoformat(dated["time"]) == datetime.fromisoformat("2026-03-02T09:30Z")
    assert (undated["time"], undated["source"]) == ("", str(door))


@pytest.mark.parametrize(("name", "text"), [("t.csv", FIRST_CSV), ("t.jsonl", FIRST_JSONL)])
def test_the_first_releases_totals_are_carried_on(cli, door, tmp_path, name, text):
    (file := tmp_path / name).write_text(text)
    earlier = read(file)
    for options in ([], ["--line", "0.5,0,0.5,1"]):  # a recording counted again replaces its rows
        assert cli("count", door, "--output", file, *options).code == 0
        *kept, new = read(file)
        assert [{column: row[column] for column in earlier[0]} for row in kept] == earlier
        assert (int(new["faces"]), new["source"]) == (2, str(door))
    assert int(new["in"]) == 1
    assert cli("chart", file).code == 0


def test_a_users_column_and_a_torn_row_are_kept(cli, door, tmp_path):
    (file := tmp_path / "t.csv").write_text("start,end,faces,note\n0,60,4,=1+1\n60,12", "utf-8-sig")
    cli("count", door, "--output", file)
    assert [(row["end"], row["note"]) for row in read(file)] == [
        ("60", "=1+1"),
        ("12", ""),
        ("5.9", ""),
    ]


def test_a_recording_that_has_gone_bad_keeps_its_rows(cli, door, tmp_path):
    video, file = tmp_path / "copy.mp4", tmp_path / "t.csv"
    for data, code in ((door.read_bytes(), 0), (b"", 1)):
        video.write_bytes(data)
        assert cli("count", video, "--output", file).code == code
        assert [row["faces"] for row in read(file)] == ["2"]


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl"])
def test_another_file_is_never_touched(cli, door, tmp_path, name):
    (file := tmp_path / name).write_text("path,gender\na.jpg,female\n")
    done = cli("count", door, "--output", file)
    assert (done.code, file.read_text()) == (2, "path,gender\na.jpg,female\n")
    assert "not a file of totals" in done.err


def test_live_cameras_append_wait_and_stop_cleanly(tmp_path):
    (file := tmp_path / "t.csv").write_text(FIRST_CSV)
    port, working = free_port(), JpegCamera(view())
    late = f"http://127.0.0.1:{port}/video"
    command = ["count", late, working.url, "--every", "1", "--output", file]
    process = subprocess.Popen([sys.executable, "-m", "softbio", *command], stderr=subprocess.PIPE)

    def faces():
        return [row["faces"] for row in read(file) if row.get("source") == late]

    try:
        wait_until(faces)
        camera = JpegCamera(view(), port)
        wait_until(lambda: "0" in faces())
    finally:
        process.send_signal(signal.SIGTERM)  # a job in the background ignores SIGINT
        errors = process.communicate(timeout=60)[1].decode()
        working.stop()
    camera.stop()
    rows = read(file)
    assert (process.returncode, faces()[0], rows[0]["faces"]) == (130, "", "6")
    assert len({row["source"] for row in rows[2:]}) == 2
    assert all(datetime.fromisoformat(row["time"]).tzinfo for row in rows[2:])
    assert "is back at" in errors
    assert "Traceback" not in errors


def minute(time, faces, share=0.5):
    seen = faces is not None
    figures = {
        "start": 0,
        "end": 60,
        "seconds_seen": 60 * seen,
        "female_share": share if faces else None,
    }
    return {"time": f"2026-03-02T{time}:00+01:00", "faces": faces} | figures


def test_periods_keep_gaps_apart_from_zeros():
    rows = [minute("09:00", 3, 1), minute("09:59", 1, 0), minute("10:00", None), minute("12:30", 0)]
    periods = add_up([SavedRow.parse(row) for row in rows], "hour")
    assert (periods.starts / 3600 % 24).tolist() == [9, 10, 12]
    assert periods.faces.tolist() == pytest.approx([4, np.nan, 0], nan_ok=True)
    assert (periods.share[0, 0], periods.seen[0]) == pytest.approx((0.75, 2 / 60))
    assert add_up([SavedRow.parse(row) for row in rows], "day").faces.tolist() == [4]


def test_the_chart_shows_a_gap_only_where_there_is_one(cli, tmp_path):
    for middle, shown in ((None, True), (0, False)):
        rows = [minute("09:00", 3), minute("10:00", middle), minute("11:00", 2)]
        (file := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
        assert cli("chart", file, "--by", "hour", "--output", tmp_path / "t.svg").code == 0
        assert ("not watched" in (tmp_path / "t.svg").read_text()) == shown


def test_a_chart_names_the_cell_that_it_cannot_read(cli, tmp_path):
    (file := tmp_path / "t.csv").write_text("start,end,faces\n0,60,4\n60,120,many\n")
    done = cli("chart", file)
    assert (done.code, "row 2: 'faces' is 'many'" in done.err) == (2, True)
