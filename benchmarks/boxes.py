"""How often another detector's boxes change a face's gender: python -m benchmarks.boxes DATA

The faces are those of WIDER FACE, 32 px or taller, that softbio finds by itself, and its answer
for each is the reference. A flip is female for male, or the reverse. A crossing also counts the
`unsure` faces whose probability passes 0.5. With --missed, the search of the whole picture is made
to find nothing, which measures the patch that is searched for faces that it misses.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

import softbio
from benchmarks.peers import InsightFace
from recipes.detector.parts import wider
from softbio.media.geometry import iou
from softbio.media.images import load_image


def as_corners(faces: list[softbio.Face]) -> np.ndarray:
    boxes = np.array([face.box for face in faces], float).reshape(-1, 4)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def scaled(corners: np.ndarray, factor: float) -> np.ndarray:
    centres = np.tile((corners[:, :2] + corners[:, 2:]) / 2, 2)
    return centres + (corners - centres) * factor


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", default="test", choices=("dev", "test"))
    parser.add_argument("--every", type=int, default=1, help="use every Nth photo")
    parser.add_argument("--missed", action="store_true")
    args = parser.parse_args()
    predictor, peer = softbio.Predictor(threads=1), InsightFace(args.data / "peers")
    with_boxes = softbio.Predictor(threads=1, min_score=1) if args.missed else predictor
    pairs = defaultdict(list)
    for path, truth, invalid in wider(args.data, args.part)[:: args.every]:
        image = load_image(path)
        ours = predictor.predict(image)
        truth = truth[~invalid & (truth[:, 3] - truth[:, 1] >= 32)]
        theirs = peer.detect(image)
        sources = {
            "WIDER's boxes": (truth, 1),
            "WIDER's, 0.7 times the size": (truth, 0.7),
            "WIDER's, 1.5 times the size": (truth, 1.5),
            "InsightFace det_500m": (theirs[theirs[:, 3] - theirs[:, 1] >= 32], 1),
        }
        for name, (corners, factor) in sources.items():
            same_face = np.argwhere(iou(as_corners(ours), corners) >= 0.5)
            given = scaled(corners[same_face[:, 1]], factor)
            boxes = np.hstack([given[:, :2], given[:, 2:] - given[:, :2]])
            answers = with_boxes.predict(image, boxes=boxes)
            pairs[name] += zip([ours[index] for index in same_face[:, 0]], answers, strict=True)
    for name, faces in pairs.items():
        flips = np.mean([{a.gender, b.gender} == {"female", "male"} for a, b in faces])
        crossings = np.mean([(a.p_female >= 0.5) != (b.p_female >= 0.5) for a, b in faces])
        years = np.mean([abs(a.age - b.age) for a, b in faces])
        print(
            f"{name}: {len(faces):,} faces, {flips:.1%} flip, {crossings:.1%} cross, "
            f"and ages move by {years:.1f} years"
        )


if __name__ == "__main__":
    main()
