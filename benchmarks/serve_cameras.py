"""How many 720p cameras `serve` holds, over real RTSP on loopback.

    python benchmarks/serve_cameras.py MOT16-09 --cameras 8 12

Each camera plays the footage twice at 15 frames a second, between stretches of grey, and each
starts a little after the last. mediamtx, which must be on the PATH, and the senders share the
server's cores.
"""

import argparse
import contextlib
import itertools
import json
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import httpx
import numpy as np
import psutil
from server_process import serve

import softbio

RATE, SIZE, PLAYS = 15, (1280, 720), 2
GREY = 2 * RATE  # frames at each end: one group of pictures, which a sender can repeat
STAGGER = 8.0  # seconds between the first camera's start and the last's


def encode(sequence: Path, path: Path) -> None:
    """H.264 at 3 Mbit/s with a key frame every 2 s, as a camera sends it."""
    photos = sorted((sequence / "img1").glob("*.jpg"))[::2]
    footage = (
        cv2.resize(cv2.imread(str(photo)), SIZE, interpolation=cv2.INTER_AREA)
        for photo in photos * PLAYS
    )
    grey = [np.full((*SIZE[::-1], 3), 120, np.uint8)] * GREY
    options = {"preset": "veryfast", "g": str(GREY), "bf": "0", "sc_threshold": "0", "b": "3M"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, options)
        stream.codec_context.width, stream.codec_context.height = SIZE
        for pixels in itertools.chain(grey, footage, grey):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())


@contextlib.contextmanager
def mediamtx(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
        "logLevel": "error",
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    with subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=folder) as process:
        try:
            time.sleep(2)
            yield f"rtsp://127.0.0.1:{port}"
        finally:
            process.terminate()


def send(clip: Path, address: str, go: threading.Event, done: threading.Event) -> None:
    """Grey until `go`, then the clip, then grey until `done`."""
    options = {"rtsp_transport": "tcp"}
    with av.open(str(clip)) as source, av.open(address, "w", "rtsp", options=options) as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        frames = [bytes(packet) for packet in source.demux(video=0) if packet.size]

        def grey_until(event: threading.Event) -> Iterator[bytes]:
            while not event.is_set():
                yield from frames[:GREY]

        began = time.monotonic()
        for number, frame in enumerate(itertools.chain(grey_until(go), frames, grey_until(done))):
            time.sleep(max(0, began + number / RATE - time.monotonic()))
            packet = av.Packet(frame)
            packet.stream, packet.time_base = stream, Fraction(1, RATE)
            packet.pts = packet.dts = number
            output.mux(packet)


def states(client: httpx.Client) -> list[str]:
    return [camera["state"] for camera in client.get("/healthz").json()["cameras"].values()]


def measure(cameras: int, clip: Path, folder: Path, expected: int) -> None:
    names, done = [f"c{number}" for number in range(cameras)], threading.Event()
    starts = [threading.Event() for _ in names]
    with av.open(str(clip)) as container:
        seconds = container.duration / av.time_base
    with contextlib.ExitStack() as stack:
        address = stack.enter_context(mediamtx(folder))
        for name, go in zip(names, starts, strict=True):
            sender = threading.Thread(target=send, args=(clip, f"{address}/{name}", go, done))
            sender.start()
            for ending in (sender.join, go.set, done.set):
                stack.callback(ending)
        site = folder / "site.toml"
        site.write_text("".join(f'[cameras.{n}]\nsource = "{address}/{n}"\n' for n in names))
        process, client = stack.enter_context(serve(site))
        while {"starting", "down"} & set(states(client)):
            time.sleep(0.5)
        usage = psutil.Process(process.pid)
        usage.cpu_percent()
        for number, go in enumerate(starts):
            threading.Timer(STAGGER * number / cameras, go.set).start()
        peak, slowed, end = 0, 0, time.monotonic() + STAGGER + seconds + GREY / RATE
        while time.monotonic() < end:
            time.sleep(0.5)
            peak = max(peak, usage.memory_info().rss)
            slowed = max(slowed, states(client).count("slowed"))
        cores = usage.cpu_percent() / 100
        counts = [client.get(f"/data/live?camera={n}").json()["counts"]["faces"] for n in names]
    worst = max(abs(count - expected) for count in counts) / expected
    print(
        f"| {cameras} | {expected} | {' '.join(map(str, counts))} | {worst:.1%} | {slowed} "
        f"| {cores:.2f} | {peak / 1e6:.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sequence", type=Path, help="a MOT sequence at 30 frames a second")
    parser.add_argument("--cameras", type=int, nargs="+", default=[8])
    parser.add_argument("--clip", type=Path, help="an .mp4 to keep the encoded footage in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clip = options.clip or Path(folder, "clip.mp4")
        if not clip.exists():
            encode(options.sequence, clip)
        expected = sum(window.faces for window in softbio.count(clip))
        print("| Cameras | The file's count | Theirs | Worst | Slowed | Cores used | Peak MB |")
        for cameras in options.cameras:
            measure(cameras, clip, Path(folder), expected)


if __name__ == "__main__":
    main()
