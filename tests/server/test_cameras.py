import itertools
import logging
import signal
import subprocess
import sys
import threading
from datetime import UTC, datetime

import cv2
import httpx
import numpy as np
import pytest
from serving import wait_for
from streams import free_port

from softbio.core.errors import SoftbioError
from softbio.counting.counter import Counter, Window
from softbio.counting.totals import Totals
from softbio.media.images import load_image
from softbio.media.video import Video
from softbio.server import cameras
from softbio.server.box import Box
from softbio.server.cameras import Throttle
from softbio.server.stills import blurred_jpeg


def states(client):
    return {name: c["state"] for name, c in client.get("/healthz").json()["cameras"].items()}


def test_a_dead_a_stuck_and_a_crashing_camera_hold_up_no_other(start, clip, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    dead = f"rtsp://viewer:w0rd@127.0.0.1:{free_port()}/w0rd"
    mended, update = threading.Event(), Counter.update

    def faulty(counter, event):
        if counter.source == "stuck":
            mended.wait()
        if counter.source == "crashing" and not mended.is_set():
            raise ValueError(dead)
        return update(counter, event)

    monkeypatch.setattr(Counter, "update", faulty)
    monkeypatch.setattr(cameras, "RESTART_SECONDS", 0.2)
    client = start({"dead": dead, "stuck": clip, "crashing": clip, "good": clip})
    try:
        wait_for(lambda: client.get("/data/live?camera=good").json()["counts"]["faces"])
        wait_for(lambda: states(client)["dead"] == states(client)["crashing"] == "down")
        paths = ("/healthz", "/metrics", "/", "/setup", "/data/health", "/data/still?camera=dead")
        shown = caplog.text + "".join(client.get(path).text for path in paths)
        assert "crashed with ValueError" in shown
        assert "w0rd" not in shown and "viewer" not in shown
    finally:
        mended.set()
    wait_for(lambda: states(client)["crashing"] in ("live", "slowed"))


def test_an_rtsp_camera_is_waited_for_and_counted_each_time_it_is_back(start, clip, mediamtx):
    server, walk = mediamtx(), [frame.image for frame in itertools.islice(Video(str(clip)), 50)]
    client = start({"door": server.url("rtsp")})
    camera = client.box.cameras["door"]
    for _ in range(2):
        wait_for(lambda: states(client) == {"door": "down"})
        before = camera.running().faces
        server.publish(itertools.cycle(walk))
        wait_for(lambda before=before: camera.running().faces > before)
        server.unpublish()
    assert camera.crashes == 0


def test_the_throttle_gives_way_under_load_and_recovers():
    throttle, now = Throttle(0), 0

    def run(seconds, cost):
        """Frames come every 0.1 s, and a search of one takes `cost`."""
        nonlocal now
        end, searched = now + seconds, -1
        while now < end:
            work = cost if now - searched >= throttle.interval else 0
            searched = now if work else searched
            throttle.record(now, now + work)
            now += max(work, 0.1)
        return throttle.interval

    assert run(60, cost=0.02) == 0
    assert 0.4 <= run(60, cost=0.4) <= 0.8
    assert run(60, cost=0.02) == 0


def test_an_overloaded_camera_says_so(start, clip, monkeypatch):
    monkeypatch.setattr(Throttle, "BUSY", 0)
    monkeypatch.setattr(Throttle, "PERIOD", 0.2)
    client = start({"door": clip})
    wait_for(lambda: states(client) == {"door": "slowed"})
    health = client.get("/healthz").json()
    assert health["status"] == "degraded" and "overloaded" in health["cameras"]["door"]["hints"][0]


def test_the_hint_about_small_faces_follows_recent_minutes(start, clip, monkeypatch):
    monkeypatch.setattr(Throttle, "PERIOD", 0.2)
    client, finished, update = start({"door": clip}), [], Counter.update

    def with_minutes(counter, event):
        return update(counter, event) + ([finished.pop()] if finished else [])

    monkeypatch.setattr(Counter, "update", with_minutes)
    finished.append(Window("door", Totals(too_small=20), time=datetime.now(UTC)))
    wait_for(lambda: "px tall" in client.get("/data/health").text)
    finished += [Window("door", Totals(faces=0.6), time=datetime.now(UTC))] * 30
    wait_for(lambda: "px tall" not in client.get("/data/health").text)


def test_a_still_has_its_faces_blurred(portrait, predictor):
    [face] = predictor.predict(portrait)
    x, y, width, height = face.box
    still = load_image(blurred_jpeg(portrait, np.zeros((0, 4)), predictor))

    def detail(image):
        middle = image[y : y + height, x : x + width].astype(np.float32)
        return np.abs(middle - cv2.GaussianBlur(middle, (0, 0), 6)).mean()

    assert detail(still) < 0.2 * detail(cv2.GaussianBlur(portrait, (0, 0), 2))


def test_a_site_is_served_only_once(start):
    with pytest.raises(SoftbioError, match="already being served"), Box(start().box.site).running():
        pass


def test_a_database_in_no_folder_stops_the_start(make_site, cli):
    done = cli("serve", make_site(database="nowhere/totals.db").path, "--port", 0)
    assert done.code == 2 and "database: " in done.err


def test_the_command_stores_its_open_minute_when_stopped(make_site, start, clip):
    command = [sys.executable, "-m", "softbio", "serve", make_site({"door": clip}).path, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            live = f"{server.stdout.readline().split()[1]}/data/live?camera=door"
            counted = wait_for(lambda: httpx.get(live, timeout=60).json()["counts"]["faces"])
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0
    assert sum(row["faces"] for row in start().get("/v1/totals").json()) >= counted
