"""The sample picture that `softbio demo` uses: python -m recipes.sample_faces FAIRFACE OUT.jpg

Each portrait is the mean of 150 of FairFace's training faces that share a gender and an age band,
so it shows nobody. The bundled models learned from those faces: the picture shows what their
output looks like, and says nothing of their accuracy.
"""

import argparse
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from softbio.data.reading import read_dataset
from softbio.faces.detector import Detector
from softbio.media.geometry import FACE, Crop
from softbio.media.images import load_image

GROUPS = (("female", (20, 29)), ("male", (50, 59)), ("female", (3, 9)), ("male", (20, 29)))
FACES = 150
MOST_TURN = 0.08  # the nose's distance from the eyes' midpoint, in eye distances
BACKDROP = np.array([44, 46, 52])
PORTRAIT = Crop(320, 240, tuple((0.125 + 0.75 * x, 0.4 + 0.75 * y) for x, y in FACE))


def frontal_portraits(paths: Iterable[str], detector: Detector) -> Iterator[np.ndarray]:
    for path in paths:
        image = load_image(path)
        if len(detections := detector(image)) == 1:
            left_eye, right_eye, nose = detections.landmarks[0, :3, 0]
            if abs(nose - (left_eye + right_eye) / 2) < MOST_TURN * (right_eye - left_eye):
                yield PORTRAIT.align(image, detections.landmarks[0])


def mean_face(portraits: Iterable[np.ndarray]) -> np.ndarray:
    """The mean, with the sharpness and the contrast that averaging takes away put back."""
    mean = np.mean(list(portraits), axis=0)
    sharpened = 2.5 * mean - 1.5 * cv2.GaussianBlur(mean, None, 4)
    darkest, lightest = np.percentile(sharpened, [0.1, 99.9])
    face = np.interp(sharpened, [darkest, lightest], [20, 235])
    # The crops end at the hairline, so what lies outside an oval fades to a plain backdrop.
    oval = cv2.ellipse(np.zeros(face.shape), (120, 174), (78, 98), 0, 0, 360, (1, 1, 1), -1)
    opacity = cv2.GaussianBlur(oval, None, 8)
    return (opacity * face + (1 - opacity) * BACKDROP).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("fairface", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    training = [s for s in read_dataset(args.fairface).samples if s.split == "train"]
    detector, means = Detector(), []
    for group in GROUPS:
        paths = (sample.path for sample in training if (sample.gender, sample.age) == group)
        means.append(mean_face(itertools.islice(frontal_portraits(paths, detector), FACES)))
    Image.fromarray(np.hstack(means)).save(args.out, quality=88)


if __name__ == "__main__":
    main()
