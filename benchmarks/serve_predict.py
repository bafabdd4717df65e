"""`/v1/predict` beside `predict` and beside InsightFace behind the same server; and its memory.

python benchmarks/serve_predict.py PHOTOS --peers PEERS
python benchmarks/serve_predict.py PHOTOS --memory 100000
"""

import argparse
import contextlib
import socket
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
from PIL import Image, ImageOps
from server_process import serve, server

import softbio
from softbio.core.threads import cores
from softbio.media.images import load_image
from softbio.media.sources import walk
from softbio.server import web
from softbio.server.routes.predict import UPLOAD_LIMIT, predict_router

PHOTOS, ROUNDS = 200, 5


def serve_insightface(peers: Path) -> None:
    """The same guards, route, decoder and threads, around the peer's networks."""
    from peers import InsightFace

    peer = InsightFace(peers)

    def find(image: bytes) -> list[dict]:
        faces = peer.predict(load_image(image))
        return [{"box": box.tolist(), "gender": gender, "age": age} for box, gender, age in faces]

    app = web.create_app("InsightFace", body_limit=UPLOAD_LIMIT)
    app.include_router(predict_router(find, cores()))
    app.get("/healthz")(lambda: "ok")
    web.run_app(app, port=0)


def post_all(client: httpx.Client, photos: list[bytes]) -> None:
    """Post over bare sockets, since the sender shares the server's cores."""

    def post(share: list[bytes]) -> None:
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = connection.makefile("rb")
            for photo in share:
                head = b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
                connection.sendall(head % len(photo) + photo)
                if b" 200 " not in (status := answers.readline()):
                    raise RuntimeError(status)
                headers = dict(line.split(b":", 1) for line in iter(answers.readline, b"\r\n"))
                answers.read(int(headers[b"content-length"]))

    senders = 2 * cores()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(post, [photos[first::senders] for first in range(senders)]))


def resized(source: Path, folder: Path, size: tuple[int, int]) -> list[Path]:
    paths = []
    for number, photo in zip(range(PHOTOS), walk(source), strict=False):
        paths.append(folder / f"{number}.jpg")
        ImageOps.fit(Image.fromarray(load_image(photo)), size).save(paths[-1], quality=90)
    return paths


def rates(paths: list[Path], peers: Path) -> None:
    photos, predictor = [path.read_bytes() for path in paths], softbio.Predictor()
    with contextlib.ExitStack() as stack:
        ours, client = stack.enter_context(serve())
        peer_command = sys.executable, __file__, ".", "--peers", peers, "--be-the-peer"
        peer, peer_client = stack.enter_context(server(*peer_command))
        ways = {
            "predict, without its start-up": (lambda: list(predictor.predict_many(paths)), None),
            "/v1/predict": (lambda: post_all(client, photos), ours.pid),
            "InsightFace, same server": (lambda: post_all(peer_client, photos), peer.pid),
        }
        taken = {name: [] for name in ways}
        for _ in range(ROUNDS):  # in turn, so that a slow spell falls on all alike
            for name, (work, pid) in ways.items():
                process = psutil.Process(pid)
                began, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
                work()
                taken[name].append(
                    (time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu)
                )
    print(f"| 640×480, {cores()} cores | Photos a second | CPU ms a photo | /v1/predict's ratio |")
    medians = {
        name: [statistics.median(part) / len(paths) for part in zip(*times, strict=True)]
        for name, times in taken.items()
    }
    for name, (wall, cpu) in medians.items():
        ratio = wall / medians["/v1/predict"][0]
        print(f"| {name} | {1 / wall:.0f} | {1000 * cpu:.1f} | {ratio:.2f} |")


def memory(paths: list[Path], requests: int) -> None:
    photos, tenth = [path.read_bytes() for path in paths], requests // 10
    with serve() as (process, client):
        for done in range(tenth, requests + 1, tenth):
            post_all(client, [photos[index % len(photos)] for index in range(tenth)])
            megabytes = psutil.Process(process.pid).memory_info().rss / 1e6
            print(f"after {done} requests: {megabytes:.1f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of photos with faces")
    parser.add_argument("--peers", type=Path, help="the folder that holds insightface/")
    parser.add_argument("--memory", type=int, help="send this many photos, of 160×120")
    parser.add_argument("--be-the-peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be_the_peer:
        serve_insightface(options.peers)
        return
    with tempfile.TemporaryDirectory() as folder:
        if options.peers:
            rates(resized(options.photos, Path(folder), (640, 480)), options.peers)
        if options.memory:
            memory(resized(options.photos, Path(folder), (160, 120)), options.memory)


if __name__ == "__main__":
    main()
