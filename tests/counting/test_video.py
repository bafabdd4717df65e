import http.server
import io
import itertools
import signal
import subprocess
import sys
import threading
import time

import av
import numpy as np
import pytest
from pictures import scene, table, write_video
from PIL import Image

import softbio
from softbio.counting.shares import female_share
from softbio.media.sources import public_name
from softbio.media.video import Video


@pytest.fixture(scope="module")
def walkers(portrait):
    """Nine seconds: one face crosses, nobody, then two stand still."""
    crossing = [scene(portrait, [(10 + 10 * n, 60)]) for n in range(30)]
    return crossing + [scene(portrait, [])] * 30 + [scene(portrait, [(20, 60), (300, 60)])] * 30


def test_tracks_and_annotated_video(cli, walkers, tmp_path):
    done = cli("predict", write_video(tmp_path / "in.mp4", walkers), "--annotate", tmp_path / "out")
    rows = [row for row in table(done.out) if row["status"] == "ok"]
    assert {row["track"] for row in rows} == {"1", "2", "3"}
    first = [row for row in rows if row["track"] == "1"]
    assert np.diff([int(row["x"]) for row in first[4:]]) == pytest.approx(10, abs=5)
    assert np.abs(np.diff([float(row["age"]) for row in first[6:]])).max() < 1.5
    with av.open(str(tmp_path / "out/in.mp4.softbio.mp4")) as written:
        assert written.streams.video[0].codec_context.name == "h264"
        assert [f.time for f in written.decode(video=0)] == pytest.approx(np.arange(90) / 10)


def test_each_track_counts_once(cli, walkers, tmp_path):
    video = write_video(tmp_path / "in.mp4", walkers)
    rows = table(cli("count", video, "--every", 2, "--chart", tmp_path / "chart.png").out)
    assert list(rows[0])[:6] == [
        "start",
        "end",
        "faces",
        "female_share",
        "female_low",
        "female_high",
    ]
    assert [(float(r["start"]), int(r["faces"])) for r in rows] == [
        (0, 1),
        (2, 0),
        (4, 0),
        (6, 2),
        (8, 0),
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["chart.png", "in.mp4"]


def test_counting_photos_reports_small_faces(portrait, tmp_path):
    Image.fromarray(scene(portrait, [(0, 0), (200, 0)])).save(tmp_path / "near.png")
    Image.fromarray(scene(portrait, [(50, 50)], height=58)).save(tmp_path / "far.png")
    (window,) = softbio.count(tmp_path)
    assert (window.faces, window.too_small, round(window.ages.sum())) == (2, 1, 2)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotated_phone_video(walkers, tmp_path, turns):
    path = write_video(
        tmp_path / "phone.mp4", [np.rot90(walkers[0], -turns)] * 3, rotation=90 * turns
    )
    assert np.abs(next(iter(Video(str(path)))).image.astype(int) - walkers[0]).mean() < 4


def test_variable_frame_rate(walkers, tmp_path):
    times = [0, 0.05, 0.5, 0.55, 2]
    results = softbio.predict(write_video(tmp_path / "uneven.mkv", walkers[:5], times))
    assert [result.time for result in results] == pytest.approx(times)


@pytest.mark.parametrize("name", ["cut.mkv", "cut.mp4"])
def test_a_cut_off_file_gives_what_it_has(cli, walkers, tmp_path, name):
    path = write_video(tmp_path / name, walkers, movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 4])
    done = cli("predict", path)
    statuses = [row["status"] for row in table(done.out)]
    assert (done.code, statuses[0], statuses[-1]) == (1, "ok", "unreadable")
    counted = cli("count", path)
    assert (counted.code, table(counted.out)[0]["faces"]) == (1, "1")


class Camera:
    """A motion-JPEG server on loopback, at 50 frames a second."""

    def __init__(self, picture, port=0):
        Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG")
        part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
        part, stopped = part % (buffer.tell(), buffer.getvalue()), threading.Event()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                while not stopped.wait(0.02):
                    self.wfile.write(part)

        self.server, self.stopped = (
            http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler),
            stopped,
        )
        self.server.handle_error = lambda *_: None
        self.port = self.server.server_port
        self.url = f"http://admin:s3cret@127.0.0.1:{self.port}/video"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.stopped.set()
        self.server.shutdown()
        self.server.server_close()


def test_a_stream_survives_a_restart_and_drops_stale_frames(walkers):
    camera = Camera(walkers[0])
    results = softbio.predict(camera.url)
    before = next(result for result in results if result.faces)
    time.sleep(1)
    assert next(results).time - before.time > 0.5
    camera.stop()
    time.sleep(0.7)
    camera = Camera(walkers[-1], camera.port)
    after = next(result for result in itertools.islice(results, 500) if len(result.faces) == 2)
    results.close()
    camera.stop()
    assert after.source == f"http://127.0.0.1:{camera.port}/video"


def test_ctrl_c_leaves_valid_files(walkers, tmp_path):
    camera, rows = Camera(walkers[0]), tmp_path / "rows.csv"
    command = ["predict", camera.url, "--output", rows, "--annotate", tmp_path / "out"]
    process = subprocess.Popen([sys.executable, "-m", "softbio", *command], stderr=subprocess.PIPE)
    while process.poll() is None and not (rows.exists() and rows.read_text().count("\n") > 10):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=30)[1].decode()
    camera.stop()
    (video,) = (tmp_path / "out").iterdir()
    assert process.returncode == 130
    assert all(None not in row.values() for row in table(rows.read_text()))
    assert len(list(av.open(str(video)).decode(video=0))) >= 10
    assert "s3cret" not in errors + rows.read_text() + video.name
    assert "Traceback" not in errors


def test_a_dead_stream_hides_its_password(cli, walkers):
    camera = Camera(walkers[0])
    camera.stop()
    done = cli("predict", camera.url)
    assert done.code == 1
    assert "s3cret" not in done.out + done.err


@pytest.mark.parametrize(
    "url",
    ["rtsp://u:p@ss/w0rd@host/a", "http://host/a?pwd=w0rd", "rtsp://host/user=a&password=w0rd"],
)
def test_public_name(url):
    assert "w0rd" not in public_name(url)
    assert "host" in public_name(url)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_the_corrected_share_covers_the_truth(share):
    random, found = np.random.default_rng(0), []
    for _ in range(100):
        rates = {
            "female": [random.binomial(1000, 0.85), 1000],
            "male": [random.binomial(1000, 0.95), 1000],
        }
        called = random.binomial(round(200 * share), 0.85) + random.binomial(
            round(200 * (1 - share)), 0.05
        )
        found.append(female_share(called, 200, rates))
    estimate, low, high = np.transpose(found)
    assert estimate.mean() == pytest.approx(share, abs=0.012)
    assert np.mean((low <= share) & (share <= high)) >= 0.9
    assert np.mean(high - low) < 0.16
