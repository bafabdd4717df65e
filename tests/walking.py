"""People, drawn as one portrait's head on a coloured coat, for the tests of tracking and counting."""

import functools
from dataclasses import replace
from datetime import timedelta

import numpy as np
from pictures import PORTRAIT, noise
from PIL import Image, ImageDraw

from softbio.media.frames import Frame

WIDTH, HEIGHT = 480, 270
RED, BLUE, GREEN = (200, 40, 40), (40, 60, 200), (40, 170, 60)


@functools.cache
def _head(size):
    return Image.open(PORTRAIT).crop((130, 60, 400, 360)).resize((size * 9 // 10, size))


@functools.cache
def _wall():
    return Image.blend(
        noise(1, (WIDTH, HEIGHT)).convert("L"), noise(2, (WIDTH, HEIGHT)).convert("L"), 0.5
    )


def view(*people, pillar=None):
    """Each person is (x, coat) or (x, coat, size), where x is the middle of the head."""
    canvas = _wall().convert("RGB")
    pen = ImageDraw.Draw(canvas)
    for x, coat, size in ((*person, 80)[:3] for person in people):
        pen.rectangle((x - 0.7 * size, 30 + size, x + 0.7 * size, HEIGHT), coat)
        canvas.paste(_head(size), (round(x - 0.45 * size), 30))
    if pillar:
        pen.rectangle((pillar[0], 0, pillar[1], HEIGHT), (90, 90, 90))
    return np.asarray(canvas)


def path(*stops):
    """A function from time to x, through (time, x) stops."""
    return lambda time: float(np.interp(time, *zip(*stops, strict=True)))


def film(seconds, draw, rate=10):
    return [draw(n / rate) for n in range(round(seconds * rate))]


def frames(pictures, rate=10, start=0.0, clock=None):
    """As a video gives them. `clock` is the date and time of the first."""
    for n, picture in enumerate(pictures):
        frame = Frame.from_array(picture, start + n / rate)
        yield replace(frame, clock=clock and clock + timedelta(seconds=n / rate), after_gap=not n)
