"""What an empty scene costs, and memory over ten hours: python -m benchmarks.video DATA"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np

import softbio
from benchmarks.measuring import SOFTBIO, command

HOURS = (1, 10)


def write(path: Path, frames: Iterable[np.ndarray], rate: int, **options: str) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", **options})
        for number, pixels in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def repeat(clip: Path, target: Path, seconds: float) -> Path:
    """`clip` again and again, without encoding it anew."""
    with av.open(str(clip)) as source, av.open(str(target), "w") as copy:
        stream = source.streams.video[0]
        packets = [(p, p.pts, p.dts) for p in source.demux(stream) if p.size]
        output, base = copy.add_stream_from_template(stream), stream.time_base
        for offset in range(0, round(seconds / base), stream.duration):
            for packet, pts, dts in packets:
                again = av.Packet(bytes(packet))
                again.pts, again.dts, again.time_base = pts + offset, dts + offset, base
                again.is_keyframe, again.stream = packet.is_keyframe, output
                copy.mux(again)
    return target


def empty_scene(data: Path, scratch: Path) -> None:
    """MOT16-09's street with its people taken out, and a camera's grain. No B-frames, as in CCTV."""
    paths = sorted((data / "mot/MOT16-09/img1").glob("*.jpg"))[::35]
    street = np.median([cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths], axis=0)
    grain = np.random.default_rng(0).normal(0, 3, (7, *street.shape[:2], 1))
    pictures = itertools.cycle((street + grain).clip(0, 255).astype(np.uint8))
    clip = write(scratch / "clip.mp4", itertools.islice(pictures, 60), 30, bf="0")
    video, predictor = repeat(clip, scratch / "empty.mp4", 60), softbio.Predictor(threads=1)
    list(softbio.count(clip, predictor))
    began = time.process_time()
    with av.open(str(video)) as container:
        container.streams.video[0].thread_count = 1
        frames = sum(1 for _ in container.decode(video=0))
    decoding = time.process_time() - began
    people = sum(window.faces for window in softbio.count(video, predictor))
    counting = time.process_time() - began - decoding
    print(
        f"an empty scene, {frames} frames of 1080p: {people} people, "
        f"at {counting / decoding:.2f} times the cost of decoding",
        flush=True,
    )


def memory(data: Path, scratch: Path) -> None:
    """One person shows for two seconds in every minute, in a small picture at 3 frames a second."""
    with av.open(str(data / "video/again.mkv")) as container:
        frames = container.decode(video=0)
        visit = [f.to_ndarray(format="rgb24", width=320, height=240)[:120, 80:240] for f in frames]
    clip = write(scratch / "minute.mp4", visit[:60:10] + [np.zeros_like(visit[0])] * 174, 3)
    for hours in HOURS:
        video, totals = repeat(clip, scratch / "long.ts", 3600 * hours), scratch / f"{hours}.csv"
        _, megabytes = command(*SOFTBIO, "count", video, "--threads", 1, "--output", totals)
        people = np.loadtxt(totals, delimiter=",", skiprows=1, usecols=2).sum()
        print(f"{hours} h: {people:.0f} people of {60 * hours}, in {megabytes:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        empty_scene(data, Path(scratch))
        memory(data, Path(scratch))


if __name__ == "__main__":
    main()
