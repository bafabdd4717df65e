"""Video on one core, against InsightFace on every frame: python -m benchmarks.video DATA"""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image

import softbio
from benchmarks.measuring import SOFTBIO, command
from benchmarks.peers import InsightFace
from softbio.media.geometry import iou, resize
from softbio.media.sources import walk


def write(path: Path, frames: Iterable[np.ndarray], rate: int = 30) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast"})
        for number, pixels in enumerate(frames):
            if not number:
                stream.height, stream.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def ten_faces(data: Path, frames: int) -> Iterator[np.ndarray]:
    """Ten CelebA portraits drift over a photo, at 1080p."""
    backdrop = (
        Image.open(next(walk(data / "scenes")))
        .resize((1920, 1080))
        .crop((0, 0, 300, 170))
        .resize((1920, 1080))
    )
    people = [Image.open(path) for path in list(walk(data / "celeba"))[-10:]]
    for frame in range(frames):
        picture = backdrop.copy()
        for n, person in enumerate(people):
            picture.paste(
                person,
                (40 + n % 5 * 330 + frame, 200 + n // 5 * 420 + int(60 * np.sin(frame / 20 + n))),
            )
        yield np.asarray(picture)


def race(path: Path, peer: InsightFace) -> None:
    predictor, began = softbio.Predictor(threads=1), time.perf_counter()
    ours = [
        np.array([face.box for face in result.faces]).reshape(-1, 4)
        for result in softbio.predict(path, predictor)
    ]
    middle = time.perf_counter()
    with av.open(str(path)) as container:
        theirs = [
            peer.predict(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)
        ]
    rates = len(ours) / (middle - began), len(theirs) / (time.perf_counter() - middle)
    shared = [
        (iou(box[None], np.hstack([own[:, :2], own[:, :2] + own[:, 2:]])) > 0.3).any()
        for own, faces in zip(ours, theirs, strict=True)
        for box, *_ in faces
    ]
    print(
        f"{path.name}: {rates[0]:.0f} frames a second against {rates[1]:.0f}, {rates[0] / rates[1]:.1f} times; "
        f"{np.mean(shared):.0%} of the peer's boxes are ours too",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    people, cars = (data / f"video/{name}-detection.mp4" for name in ("one-by-one-person", "car"))
    with tempfile.TemporaryDirectory() as scratch:
        large = write(Path(scratch, "1080p-ten-faces.mp4"), ten_faces(data, 180))
        shrunk = (resize(pixels, 432, 768) for pixels in ten_faces(data, 180))
        small = write(Path(scratch, "432p-ten-faces.mp4"), shrunk)
        with av.open(str(data / "video/again.mkv")) as container:
            clip = [
                f.to_ndarray(format="rgb24", width=160, height=120)
                for f in container.decode(video=0)
            ]
        clip += [np.zeros_like(clip[0])] * 60  # so that tracks keep ending and starting
        for frames in (5000, 50_000):
            long = write(Path(scratch, "long.mp4"), itertools.islice(itertools.cycle(clip), frames))
            print(
                f"{frames} frames:",
                "{:.1f} s, {:.0f} MB".format(*command(*SOFTBIO, "predict", long)),
            )
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        for path in (people, small, large):
            race(path, InsightFace(data / "peers"))
        for path in (people, cars, small, large):
            windows = list(softbio.count(path))
            print(
                f"{path.name}: counted {sum(w.faces for w in windows)}, and {sum(w.too_small for w in windows)} too small"
            )


if __name__ == "__main__":
    main()
