"""`serve --demo`: a site with a composed camera and a made-up month behind it."""

import contextlib
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import cv2
import numpy as np

from softbio.core.tasks import YEARS
from softbio.counting.totals import Totals
from softbio.faces.demo import SAMPLE_PICTURE
from softbio.media.drawing import draw_panel
from softbio.media.images import load_image
from softbio.media.video_writer import VideoWriter
from softbio.runtime.model import ModelInfo, load_model
from softbio.server.periods import DAY, HOUR, MINUTE, period
from softbio.server.site import read_site
from softbio.server.store.database import Database, Minute

CAMERA = "Demo door (composed)"
_SITE = f'[cameras."{CAMERA}"]\nsource = "door.mp4"\nline = [0.5, 0.05, 0.5, 0.95]\n'
_HEIGHT, _WIDTH, _RATE = 360, 640, 10  # the clip's pixels and frames a second
_WALK_SECONDS, _PAUSE_SECONDS = 4, 1
_DAYS = 28
_BUSYNESS = (0.7, 0.75, 0.8, 0.9, 1.15, 1.6, 1.1)  # Monday to Sunday
_KINDS = 60  # of minute with each number of visitors; drawing every face anew would slow the start


def write_demo(path: Path) -> None:
    """Write a site file at `path`, with its clip and its database beside it."""
    write_clip(path.with_name("door.mp4"))
    path.write_text(_SITE)
    site, now = read_site(path), time.time()
    start = period(now - _DAYS * DAY, "day", site.timezone)[0]
    outage = range(int(now - 3 * DAY), int(now - 3 * DAY + 5 * HOUR))  # to show what a gap is like
    minutes = made_up_minutes(CAMERA, start, period(now, "minute", site.timezone)[0], site.timezone)
    with contextlib.closing(Database(site.database, site.timezone)) as database:
        database.add([minute for minute in minutes if minute.start not in outage])


def write_clip(path: Path) -> None:
    """The sample's portraits slide through a drawn room in turn, to the right and to the left."""
    sample = cv2.resize(load_image(SAMPLE_PICTURE), None, None, 0.5, 0.5, cv2.INTER_AREA)
    room = np.full((_HEIGHT, _WIDTH, 3), (222, 226, 230), np.uint8)
    room[290:] = (176, 160, 140)  # the floor
    room[40:290, 245:395] = (96, 110, 124)  # a door's frame
    room[52:290, 257:383] = (190, 214, 226)
    draw_panel(room, ["Composed demo"])
    walk = np.linspace(-sample.shape[1] / 4, _WIDTH, _WALK_SECONDS * _RATE).tolist()
    pause = [_WIDTH] * (_PAUSE_SECONDS * _RATE)
    steps = [
        (portrait, left)
        for number, portrait in enumerate(np.hsplit(sample, 4))
        for left in (walk[::-1] if number % 2 else walk) + pause
    ]
    with contextlib.closing(VideoWriter(path)) as writer:
        for index, (portrait, left) in enumerate(steps):
            frame, shift = room.copy(), np.array([[1, 0, left], [0, 1, 100.0]])
            size = _WIDTH, _HEIGHT
            cv2.warpAffine(portrait, shift, size, frame, borderMode=cv2.BORDER_TRANSPARENT)
            writer.write(index / _RATE, frame)


def made_up_minutes(camera: str, start: int, end: int, zone: ZoneInfo) -> Iterator[Minute]:
    """A shop's minutes from `start` to `end`, busiest at lunch, after work and on Saturdays."""
    random, info = np.random.default_rng(0), load_model(None).info
    kinds = [[_minute(count, info, random) for _ in range(_KINDS)] for count in range(10)]
    for number, moment in enumerate(range(start, end, MINUTE)):
        local = datetime.fromtimestamp(moment, zone)
        hour = local.hour + local.minute / 60
        rate = np.exp(-(((hour - 12.5) / 2.4) ** 2)) + 1.2 * np.exp(-(((hour - 17) / 2) ** 2))
        count = min(random.poisson(1.5 * rate * _BUSYNESS[local.weekday()]), len(kinds) - 1)
        inward = random.binomial(count, 0.5)
        totals = kinds[count][random.integers(_KINDS)] | {
            "inward": inward,
            "outward": count - inward,
        }
        yield Minute(f"made up: {camera}", number, camera, moment, totals)


def _minute(visitors: int, info: ModelInfo, random: np.random.Generator) -> dict[str, float]:
    totals = Totals(seconds_seen=MINUTE, line_seconds=MINUTE)
    for _ in range(visitors):
        p_female = random.beta(6, 0.5) if random.random() < 0.56 else random.beta(0.5, 6)
        years = np.exp(-(((YEARS - random.gamma(6, 6.3)) / 8) ** 2))
        answers = {"gender": np.array([p_female, 1 - p_female]), "age": years / years.sum()}
        totals.add_face(answers, 80, info)
    return {name: value for name, value in totals.to_dict().items() if value}
