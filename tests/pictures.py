"""Synthetic pictures, data sets and videos for the tests."""

import csv
import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from matplotlib import cbook
from PIL import Image

PORTRAIT = Path(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
TINY = {
    "method": "supervised",
    "backbone": "test_resnet",
    "pretrained": False,
    "size": 32,
    "steps": 40,
    "rate": 0.003,
}


def noise(seed, size=(32, 32)):
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def save_noise(path, seed, size=(32, 32)):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise(seed, size).save(path, "PNG")
    return path


def make_set(folder, count):
    """Gender is the direction of the stripes, age the brightness, and tint the strongest colour."""
    lines = ["path,gender,age,subject,tint"]
    for number in range(count):
        female, age, red = number % 2, 10 + number * 7 % 60, number // 2 % 2
        random = np.random.default_rng(number)
        stripes = 30 * np.sin(np.arange(32) * random.uniform(0.7, 1.1) + random.uniform(0, 6))
        pixels = np.asarray(noise(number)) * 0.4 + 2 * age + 25
        pixels += stripes[:, None, None] if female else stripes[None, :, None]
        pixels[..., 0 if red else 2] += 40
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")
        labels = ["female" if female else "male", age, f"s{number // 3}", "red" if red else "blue"]
        lines.append(",".join(map(str, [f"{number}.png", *labels])))
    (folder / "labels.csv").write_text("\n".join(lines) + "\n")
    return folder / "labels.csv"


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def scene(portrait, places, size=(480, 270), height=150):
    """A grey picture with the portrait's top left corner at each place."""
    canvas = Image.new("RGB", size, (120, 120, 120))
    small = Image.fromarray(portrait).resize(
        (height * 512 // 600, height), Image.Resampling.LANCZOS
    )
    for place in places:
        canvas.paste(small, place)
    return np.asarray(canvas)


def write_video(path, frames, times=None, *, codec=None, x264=None, tags=None, hold=0, **options):
    """H.264 at ten frames a second, or at `times`. The last frame is held for `hold` seconds."""
    with av.open(str(path), "w", options=options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(
            "libx264", 10, {"preset": "ultrafast", "g": "5"} | (x264 or {})
        )
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.time_base = Fraction(1, 1000)
        for name, value in (codec or {}).items():
            setattr(encoder, name, value)
        packets = []
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = round(1000 * (times[index] if times else index / 10))
            frame.time_base = Fraction(1, 1000)
            packets += stream.encode(frame)
        packets += stream.encode()
        if hold:
            packets[-1].duration = 1000 * hold
        container.mux(packets)
    return path
