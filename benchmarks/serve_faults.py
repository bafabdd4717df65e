"""What `serve` loses or doubles through kill -9, a full disk, clock steps and summer time.

    python benchmarks/serve_faults.py [kills] [disk] [clock] [--small-disk FOLDER]

The server is the real one, on the demo's clip in real time. Only `time.time` is shifted, so that a
minute ends within seconds, and each minute that a counter finishes is also printed, as the truth.
FOLDER is an empty file system of a few MB, such as a tmpfs, which is filled to the last byte.
"""

import argparse
import collections
import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import httpx
from server_process import serve, server

from softbio import cli
from softbio.counting.totals import Totals
from softbio.server import demo
from softbio.server.store.outbox import Outbox

NOON = datetime.fromisoformat("2026-06-01T12:00+02:00").timestamp()
CAMERAS = 3
CLOCKS = {  # the times to which the clock is set, one after the other
    "set back an hour": ["2026-06-01T12:00:30+02:00", "2026-06-01T11:00:37+02:00"],
    "set back 5 s": ["2026-06-01T12:00:56+02:00", "2026-06-01T12:00:58+02:00"],
    "set on from 1970": ["1970-01-02T12:00:30+01:00", "2026-06-01T12:00:30+02:00"],
    "to summer time": ["2026-03-29T01:59:48+01:00", "2026-03-29T01:59:55+01:00"],
    "from summer time": ["2026-10-25T02:59:48+02:00", "2026-10-25T02:59:55+02:00"],
}


def be_the_server(site: Path, clock: float) -> None:
    """Serve with a clock that each line of the standard input sets."""
    offset, put = clock - time.monotonic(), Outbox.put

    def follow_input() -> None:
        nonlocal offset
        for line in sys.stdin:
            offset = float(line) - time.monotonic()

    def print_and_put(outbox: Outbox, camera: str, start: int, totals: Totals) -> None:
        minute = [camera, start, totals.faces, totals.seconds_seen]
        os.write(1, f"{json.dumps(['closing', *minute])}\n".encode())
        put(outbox, camera, start, totals)
        os.write(1, f"{json.dumps(['closed', *minute])}\n".encode())

    time.time = lambda: offset + time.monotonic()
    Outbox.put = print_and_put
    threading.Thread(target=follow_input, daemon=True).start()
    sys.argv[1:] = ["serve", str(site), "--port=0"]
    cli.main()


class Trial:
    """A site, and every minute that its servers have finished."""

    def __init__(self, folder: Path, clip: Path) -> None:
        folder.mkdir()
        self.site = folder / "site.toml"
        cameras = "".join(f"[cameras.c{n}]\nsource = '{clip}'\n" for n in range(CAMERAS))
        self.site.write_text(f'timezone = "Europe/Oslo"\n{cameras}')
        # Seconds seen, by camera and minute. The two differ if a kill falls within the write.
        self.seconds = {stage: collections.Counter() for stage in ("closing", "closed")}
        self.faces = 0.0

    @contextlib.contextmanager
    def running(self, clock: float) -> Iterator[tuple[subprocess.Popen, httpx.Client]]:
        command = sys.executable, __file__, "--be-the-server", self.site, str(clock)
        with server(*command) as (process, client):
            yield process, client
            process.terminate()
            for line in process.stdout:
                stage, camera, start, faces, seconds = json.loads(line)
                self.seconds[stage][camera, start] += seconds
                self.faces += faces * (stage == "closed")

    def report(self, name: str, note: str = "") -> None:
        """Compare with what a new server gives, by the minute, the hour and the day."""
        self.site.write_text('timezone = "Europe/Oslo"\n')
        with serve(self.site) as (_, client):
            while "softbio_waiting_minutes 0" not in client.get("/metrics").text:
                time.sleep(0.2)
            ever = {"from": "1970-01-01", "to": "2100-01-01"}
            rows = {
                every: client.get("/v1/totals", params=ever | {"every": every}).json()
                for every in ("minute", "hour", "day")
            }
        stored = {(row["source"], row["start"]): row["seconds_seen"] for row in rows["minute"]}
        closing, closed = self.seconds.values()
        lost = sum(stored.get(key, 0) < closed[key] - 0.01 for key in closed)
        doubled = sum(stored[key] > closing[key] + 0.01 for key in stored)
        if cut_off := len(closing - closed):
            note += f"{cut_off} killed while being written"
        sums = " / ".join(str(sum(row["faces"] or 0 for row in part)) for part in rows.values())
        print(
            f"| {name} | {len(closed)} | {lost} | {doubled} | {self.faces:.0f} | {sums} | {note} |"
        )


def set_clock(process: subprocess.Popen, clock: float) -> None:
    print(clock, file=process.stdin, flush=True)


def kills(trial: Trial) -> None:
    """Each kill falls from 2 s before the end of a minute to 2 s after its delivery."""
    chance = random.Random(0)
    for number in range(20):
        end = NOON + 60 * (number // 2 + 1)  # each minute is lived twice
        with trial.running(end - 50) as (process, _):
            set_clock(process, end - 3)
            time.sleep(chance.uniform(1, 9))
            process.kill()
    trial.report("kill -9, 20 times")


def full_disk(trial: Trial) -> None:
    filler = trial.site.with_name("filler")
    with trial.running(NOON) as (process, client):
        with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        for minute in range(1, 7):
            set_clock(process, NOON + 60 * minute)
            time.sleep(3)
        problems = client.get("/healthz").json()["problems"]
        filler.unlink()
    trial.report("full disk", f"/healthz named {len(problems)} problems")


def clock_change(trial: Trial, name: str) -> None:
    first, second = (datetime.fromisoformat(text).timestamp() for text in CLOCKS[name])
    with trial.running(first) as (process, _):
        began = time.monotonic()
        set_clock(process, first)
        time.sleep(7)
        set_clock(process, second)
        time.sleep(17)
        ran = time.monotonic() - began
    seen = trial.seconds["closed"].total() / CAMERAS
    trial.report(name, f"each camera saw {seen:.1f} s; it ran {ran:.0f} s after its first answer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", help="kills, disk or clock")
    parser.add_argument("--small-disk", type=Path)
    parser.add_argument("--be-the-server", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.be_the_server:
        be_the_server(Path(options.be_the_server[0]), float(options.be_the_server[1]))
        return
    disk = options.small_disk
    if "disk" in options.faults and (not disk or shutil.disk_usage(disk).total > 64e6):
        parser.error("disk needs --small-disk, a file system of under 64 MB")
    print("| Fault | Finished minutes | Lost | Doubled | Faces | By minute / hour / day | Note |")
    with tempfile.TemporaryDirectory() as folder:
        demo.write_clip(clip := Path(folder, "door.mp4"))
        if "kills" in options.faults:
            kills(Trial(Path(folder, "kills"), clip))
        if "disk" in options.faults:
            with tempfile.TemporaryDirectory(dir=disk) as small:
                full_disk(Trial(Path(small, "site"), clip))
        for name in CLOCKS if "clock" in options.faults else ():
            clock_change(Trial(Path(folder, name), clip), name)


if __name__ == "__main__":
    main()
