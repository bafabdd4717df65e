"""Counting on MOT16-09, beside InsightFace with ByteTrack: python -m benchmarks.counting_street DATA

The peer needs `pip install trackers`. Each side has one thread and decodes the same H.264 file.
"""

import argparse
import functools
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

import softbio
from benchmarks.counting_truth import HEIGHT, RATE, WIDTH, Sighting, Truth
from benchmarks.video import write
from softbio.media.frames import ArrayPicture, Frame, Size
from softbio.media.video import Video

LINES = (0.3, 0.5, 0.7)
# Its defaults; and with the detector's own threshold, and lost tracks kept for 3 s.
BYTETRACK_SETTINGS = (
    {},
    {"lost_track_buffer": 90, "track_activation_threshold": 0.5, "high_conf_det_threshold": 0.5},
)


@dataclass(frozen=True)
class Variation:
    """The same footage, as another camera might have given it."""

    step: int = 1  # in frames; negative plays it backwards
    scale: float = 1
    mirrored: bool = False
    shake: float = 0  # pixels
    zoom: float = 0  # a second, as if the camera were carried forward

    def matrix(self, seconds: float) -> np.ndarray:
        """From the original's pixels to this one's."""
        sway = np.sin(seconds * np.array([[2.1, 9], [3.3, 12]])) @ [1, 0.3]
        linear = (1 + self.zoom * seconds) * np.diag([-1 if self.mirrored else 1, 1])
        fixed = np.array([WIDTH / 2, HEIGHT / 3])
        return self.scale * np.column_stack([linear, fixed - linear @ fixed + self.shake * sway])


VARIATIONS = {
    "10 frames a second": Variation(step=3),
    "5 frames a second": Variation(step=6),
    "720p": Variation(scale=2 / 3),
    "mirrored": Variation(mirrored=True),
    "backwards": Variation(step=-1),
    "shaking": Variation(shake=40, zoom=0.003),
}


@dataclass(frozen=True)
class VariedPicture:
    """Read and warped only if the tracker looks at it."""

    path: Path
    matrix: np.ndarray
    size: Size

    @functools.cached_property
    def _picture(self) -> ArrayPicture:
        pixels = cv2.imread(str(self.path))
        pixels = cv2.warpAffine(
            pixels, self.matrix, self.size[::-1], borderMode=cv2.BORDER_REPLICATE
        )
        return ArrayPicture(pixels, bgr=True)

    def rgb(self, size: Size) -> np.ndarray:
        return self._picture.rgb(size)

    def grey(self, size: Size) -> np.ndarray:
        return self._picture.grey(size)


def tracked(tracker: softbio.Tracker, frame: Frame) -> Iterator[tuple[int, np.ndarray]]:
    tracker.advance(frame)
    for face in tracker.faces():
        x, y, width, height = face.box
        yield face.track, np.array([x, y, x + width, y + height], float)


def varied(
    paths: list[Path], change: Variation, predictor: softbio.Predictor
) -> Iterator[Sighting]:
    tracker, size = (
        softbio.Tracker(predictor),
        (round(HEIGHT * change.scale), round(WIDTH * change.scale)),
    )
    for count, index in enumerate(range(len(paths))[:: change.step]):
        seconds = count * abs(change.step) / RATE
        matrix = change.matrix(seconds)
        back = cv2.invertAffineTransform(matrix)
        for track, box in tracked(
            tracker, Frame(seconds, VariedPicture(paths[index], matrix, size))
        ):
            yield (
                index,
                track,
                np.sort(box.reshape(2, 2) @ back[:, :2].T + back[:, 2], axis=0).ravel(),
            )


def peer(video: Path, peers: Path, truth: Truth) -> tuple[float, list[np.ndarray]]:
    """Prints its scores. Returns its seconds with the first setting, and each frame's faces."""
    import supervision
    from trackers import ByteTrackTracker

    from benchmarks.peers import InsightFace

    insightface, detections, began = InsightFace(peers), [], time.process_time()
    with av.open(str(video)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for frame in container.decode(video=0):
            image = frame.to_ndarray(format="rgb24")
            boxes, scores = insightface.detect_with_scores(image)
            for box in boxes:
                insightface.classify(image, box)
            detections.append(supervision.Detections(boxes, confidence=scores))
    seconds = time.process_time() - began
    for settings in BYTETRACK_SETTINGS:
        tracker, began = ByteTrackTracker(frame_rate=RATE, **settings), time.process_time()
        frames = [tracker.update(faces) for faces in detections]
        seconds += (time.process_time() - began) / len(BYTETRACK_SETTINGS)
        sightings = (
            (index, track, box)
            for index, faces in enumerate(frames)
            for track, box in zip(faces.tracker_id, faces.xyxy, strict=True)
            if track >= 0
        )
        print(f"InsightFace with ByteTrack {settings}: {truth.score(sightings)}")
    return seconds, [faces.xyxy for faces in detections]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector", type=Path)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    sequence = args.data / "mot/MOT16-09"
    truth, paths = Truth(sequence), sorted(sequence.glob("img1/*.jpg"))
    predictor = softbio.Predictor(threads=1, detector=args.detector)
    with tempfile.TemporaryDirectory() as scratch:
        images = (cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths)
        video = write(Path(scratch, "street.mp4"), images, RATE)
        tracker = softbio.Tracker(predictor)
        sightings = (
            (round(frame.time * RATE), *face)
            for frame in Video(str(video), every_frame=False)  # as `count` reads it
            for face in tracked(tracker, frame)
        )
        print(f"softbio: {truth.score(sightings)}")
        theirs, faces = peer(video, args.data / "peers", truth)
        began = time.process_time()
        (window,) = softbio.count(video, predictor)
        ours = time.process_time() - began
        print(
            f"count gives {window.faces} people at {len(paths) / ours:.0f} frames a second, against "
            f"the peer's {len(paths) / theirs:.0f}: {theirs / ours:.1f} times"
        )
        for x in LINES:
            (window,) = softbio.count(video, predictor, line=(x, 0, x, 1))
            row = window.row()
            print(
                f"a line at {x}: {row['in'], row['out']} in and out; truly {truth.crossings(x, faces)}"
            )
    for name, change in VARIATIONS.items():
        print(f"softbio, {name}: {truth.score(varied(paths, change, predictor))}", flush=True)


if __name__ == "__main__":
    main()
