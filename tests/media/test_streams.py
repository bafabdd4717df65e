import functools
import itertools
import logging
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import av
import cv2
import numpy as np
import pytest
from pictures import noise, table, write_video
from streams import JpegCamera, WebServer, free_port, self_signed, wait_until

from softbio import SoftbioError, UnreadableError
from softbio.media import cameras, decoding
from softbio.media.frames import Frame, Outage
from softbio.media.video import Video


def numbered(number):
    """A picture that shows its number as ten black or white bars."""
    bars = np.array([number >> bit & 1 for bit in range(10)], np.uint8) * 255
    return np.broadcast_to(bars.repeat(16)[None, :, None], (48, 160, 3))


def number_of(frame):
    return sum(int(frame.image[24, 16 * bit + 8, 0] > 127) << bit for bit in range(10))


def counting_up():
    return map(numbered, itertools.count())


def read(video, count, kind=Frame):
    """The first `count` events of `kind`. A stream that never gives them is stopped."""
    watchdog = threading.Timer(60, video.stop)
    watchdog.start()
    try:
        with closing(video.events()) as events:
            return list(itertools.islice((e for e in events if isinstance(e, kind)), count))
    finally:
        watchdog.cancel()


def until(events, kind):
    """The events up to and with the next one of `kind`."""
    seen = [next(events)]
    while not isinstance(seen[-1], kind):
        seen.append(next(events))
    return seen


@pytest.mark.parametrize(("scheme", "segment", "count"), [("rtsp", 1, 20), ("http", 6, 70)])
def test_rtsp_and_hls_give_their_frames_at_the_streams_spacing(mediamtx, scheme, segment, count):
    server = mediamtx(segment=segment)
    server.publish(counting_up())
    video = Video(server.url(scheme).replace(scheme, scheme.upper(), 1), wait=True)
    frames = read(video, count)
    steps = np.diff([number_of(frame) for frame in frames])
    assert video.live and len(frames) == count
    assert np.mean(steps == 1) > 0.9
    assert np.diff([frame.time for frame in frames]) == pytest.approx(steps / 10, rel=0.01)
    assert [frame.after_gap for frame in frames] == [True] + [False] * (count - 1)


def test_a_camera_is_waited_for_at_the_start_and_after_a_loss(mediamtx, caplog):
    caplog.set_level(logging.INFO, "softbio")
    server = mediamtx()
    with closing(Video(server.url("rtsp"), wait=True).events()) as events:
        seen = [next(events), next(events)]
        assert all(isinstance(event, Outage) for event in seen)
        for _ in range(2):
            server.publish(counting_up())
            seen += until(events, Frame)
            assert seen[-1].after_gap
            server.unpublish()
            seen += until(events, Outage)
    times = [event.time for event in seen]
    assert times == sorted(times)
    assert [(e.clock - seen[0].clock).total_seconds() for e in seen] == pytest.approx(
        times, abs=1e-3
    )
    assert abs(seen[-1].clock - datetime.now(UTC)) < timedelta(minutes=1)
    news = [
        word for line in caplog.messages for word in ("down", "back") if f"is {word} at 2" in line
    ]
    assert [word for word, _ in itertools.groupby(news)] == ["down", "back"] * 2 + ["down"]


def test_a_playlist_that_stalls_is_not_played_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "HTTP_TIMEOUT", 1)
    segment = write_video(tmp_path / "0.ts", [numbered(n) for n in range(10)]).read_bytes()
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\n0.ts\n"
    fetched = []

    def respond(request):
        fetched.append(request.path)
        send(playlist if request.path.endswith("m3u8") else segment, True, request)

    server = WebServer(respond)
    video = Video(server.url + ".m3u8", wait=True)
    events = itertools.takewhile(lambda _: fetched.count("/0.ts") < 3, video.events())
    numbers = [number_of(event) for event in events if isinstance(event, Frame)]
    video.stop()
    server.stop()
    assert numbers == list(range(len(numbers))) != []


@pytest.mark.parametrize("scheme", ["rtsps", "https"])
@pytest.mark.parametrize("name", ["IP:127.0.0.1", "DNS:factory.invalid"])
def test_certificates_are_checked(mediamtx, tmp_path, scheme, name):
    certificate, key = self_signed(tmp_path / "camera", name)
    server = mediamtx(tls=(certificate, key))
    server.publish(counting_up())
    for wrong in (None, self_signed(tmp_path / "other")[0]):
        with pytest.raises(UnreadableError, match=r"not trusted \(self.signed.*--ca-file"):
            read(Video(server.url(scheme), ca_file=wrong), 1)
    assert len(read(Video(server.url(scheme), wait=True, ca_file=certificate), 25)) == 25


def test_each_segments_certificate_is_checked_and_the_login_stays_with_its_host(tmp_path):
    trusted, other = (self_signed(tmp_path / name) for name in ("trusted", "other"))
    segment = write_video(tmp_path / "0.ts", [numbered(n) for n in range(10)]).read_bytes()
    logins = []

    def send_segment(request):
        logins.append(request.headers["Authorization"])
        send(segment, True, request)

    def send_playlist(request):
        if request.headers["Authorization"] != "Basic YWRtaW46czNjcmV0":
            request.send_response(401)
            request.send_header("WWW-Authenticate", 'Basic realm="camera"')
            return request.end_headers()
        lines = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
        return send(lines.format(f"https://127.0.0.1:{store.port}/0.ts").encode(), True, request)

    store, index = WebServer(send_segment, tls=other), WebServer(send_playlist, tls=trusted)
    with pytest.raises(UnreadableError, match="certificate"):
        list(Video(index.url + ".m3u8", ca_file=trusted[0]))
    (tmp_path / "both.pem").write_text(trusted[0].read_text() + other[0].read_text())
    assert len(list(Video(index.url + ".m3u8", ca_file=tmp_path / "both.pem"))) == 10
    assert set(logins) == {None}
    store.stop()
    index.stop()


def test_a_file_over_https(tmp_path):
    tls = self_signed(tmp_path)
    clip = write_video(tmp_path / "clip.mkv", [numbered(0)] * 5).read_bytes()
    server = WebServer(lambda request: send(clip, True, request), tls=tls)
    with pytest.raises(UnreadableError, match="not trusted"):
        list(Video(server.url))
    assert len(list(Video(server.url, ca_file=tls[0]))) == 5
    server.stop()


@pytest.mark.parametrize("text", [None, "not a certificate"])
def test_a_bad_certificate_file_is_named(tmp_path, text):
    if text:
        (tmp_path / "ca.pem").write_text(text)
    with pytest.raises(SoftbioError, match=r"ca\.pem"):
        Video("rtsps://127.0.0.1:1/", ca_file=tmp_path / "ca.pem")


def send(data, with_length, request):
    request.send_response(200)
    if with_length:
        request.send_header("Content-Length", str(len(data)))
    request.end_headers()
    request.wfile.write(data)


@pytest.mark.parametrize("with_length", [True, False])
@pytest.mark.parametrize("name", ["clip.ts", "clip.mkv"])
def test_a_finite_video_over_http_is_played_once(tmp_path, name, with_length):
    options = {"live": "1"} if name.endswith("mkv") else {}  # which leaves its duration out
    clip = write_video(tmp_path / name, [numbered(n) for n in range(400)], **options)
    server = WebServer(lambda request: send(clip.read_bytes(), with_length, request))
    events = read(Video(server.url, wait=True), 401, Frame | Outage)
    server.stop()
    assert (len(events), number_of(events[-1])) == (400, 399)
    assert events[-1].time == pytest.approx(39.9, abs=0.1)


def test_a_stalled_relay_that_repeats_its_start_is_an_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "HTTP_TIMEOUT", 1)
    clip = write_video(tmp_path / "clip.mkv", [numbered(n) for n in range(100)], live="1")
    finished = threading.Event()

    def respond(request):
        send(clip.read_bytes(), False, request)
        finished.wait()

    server = WebServer(respond)
    outages = read(Video(server.url, wait=True), 1, Outage)
    finished.set()
    server.stop()
    assert len(outages) == 1


def test_time_runs_on_into_a_file_whose_server_starts_late(tmp_path):
    clip, port = write_video(tmp_path / "clip.mkv", [numbered(0)] * 3).read_bytes(), free_port()
    events = Video(f"http://127.0.0.1:{port}/", wait=True).events()
    seen = [next(events), next(events)]
    server = WebServer(lambda request: send(clip, True, request), port)
    seen += events
    server.stop()
    assert sum(isinstance(event, Frame) for event in seen) == 3
    assert seen == sorted(seen, key=lambda e: e.time) == sorted(seen, key=lambda e: e.clock)


def test_a_slow_reader_skips_to_the_present_and_outlasts_a_restart():
    camera = JpegCamera(numbered(1), free_port())
    video = Video(camera.url)
    with closing(iter(video)) as frames:
        before = next(frames)
        time.sleep(1.5)
        assert next(frames).time - before.time > 0.5
        camera.stop()
        camera = JpegCamera(numbered(2), camera.port)
        assert next(frame for frame in frames if number_of(frame) == 2).after_gap
    camera.stop()
    assert video.name == f"http://127.0.0.1:{camera.port}/video"


def test_without_waiting_a_lost_camera_is_given_up(monkeypatch):
    monkeypatch.setattr("softbio.media.video.PATIENCE", 0)
    camera = JpegCamera(numbered(1))
    frames = iter(Video(camera.url))
    next(frames)
    camera.stop()
    with pytest.raises(UnreadableError, match="lost for"):
        list(frames)


def test_another_thread_stops_the_wait():
    video = Video(f"rtsp://127.0.0.1:{free_port()}/", wait=True)
    threading.Timer(0.2, video.stop).start()
    assert list(video) == []


def test_a_looped_file_is_a_live_camera(tmp_path):
    clip = write_video(tmp_path / "clip.mp4", [numbered(n) for n in range(4)])
    frames = read(video := Video(str(clip), loop=True), 10)
    assert video.live and all(frame.clock for frame in frames)
    assert [number_of(frame) for frame in frames].count(3) >= 2
    assert not any(frame.after_gap for frame in frames[1:])
    with pytest.raises(UnreadableError, match="No such file"):
        read(Video(str(tmp_path / "missing.mp4"), loop=True, wait=True), 1)


def test_macos_first_opens_the_camera_on_the_main_thread(monkeypatch):
    openers, picture = [], np.asarray(noise(0))

    class Capture:
        def __init__(self, index):
            openers.append(threading.current_thread())

        def read(self):
            return True, picture[..., ::-1].copy()

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    monkeypatch.setattr(cameras.sys, "platform", "darwin")
    (frame,) = read(Video("0"), 1)
    assert openers[0] is threading.main_thread()
    assert np.array_equal(frame.image, picture)


def test_ctrl_c_leaves_valid_files(tmp_path):
    camera, rows = JpegCamera(numbered(0)), tmp_path / "rows.csv"
    command = ["predict", camera.url, "--output", rows, "--annotate", tmp_path / "out"]
    process = subprocess.Popen(
        [sys.executable, "-m", "softbio", *command],
        stderr=subprocess.PIPE,
        preexec_fn=functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: process.poll() or (rows.exists() and rows.read_text().count("\n") > 10))
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=30)[1].decode()
    camera.stop()
    (video,) = (tmp_path / "out").iterdir()
    assert process.returncode == 130
    assert all(None not in row.values() for row in table(rows.read_text()))
    assert len(list(av.open(str(video)).decode(video=0))) >= 10
    assert "s3cret" not in errors + rows.read_text() + video.name
    assert "Traceback" not in errors


def test_a_dead_stream_hides_its_password(cli):
    done = cli("predict", f"http://admin:s3cret@127.0.0.1:{free_port()}/?user=a@b.c&key=s3cret")
    assert done.code == 1
    assert "refused" in done.err and "s3cret" not in done.out + done.err
