"""The corrections on crowds of real faces: python -m benchmarks.counting_crowds DATA [--model M]

Crowds of 200 are drawn from WIDER val's labelled faces, found in their photos, for the female
share and its interval; and from UTKFace for the age bands. Nothing is fitted on either set.
"""

import argparse
import csv
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.io import loadmat

import softbio
from softbio.core.tasks import AGE_BANDS, band_index
from softbio.counting.rows import AGE_COLUMNS, SHARE_COLUMNS, totals_row
from softbio.counting.totals import MIN_FACE, Totals
from softbio.data.reading import read_dataset
from softbio.media.geometry import iou
from softbio.runtime.info import ModelInfo

CROWDS, CROWD, UTK_FACES = 300, 200, 4000
AGE_RANGES = {"young": (0, 29), "mixed": (0, 120), "old": (50, 120)}


def one_face(face: softbio.Face, info: ModelInfo) -> Totals:
    totals = Totals()
    totals.add_face(face.probabilities, face.box[3], info)
    return totals


def wider_faces(wider: Path, predictor: softbio.Predictor) -> dict[str, list[softbio.Face]]:
    """The labelled faces that are found and large enough to judge, by their label."""
    stored = loadmat(wider / "wider_face_split/wider_face_val.mat", simplify_cells=True)
    boxes = {
        name: np.reshape(photo, (-1, 4)).astype(float)
        for names, photos in zip(stored["file_list"], stored["face_bbx_list"], strict=True)
        for name, photo in zip(names, photos, strict=True)
    }
    labels = defaultdict(list)
    with (wider / "demographics_val.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if (path := wider / "WIDER_val" / row["file"]).exists():
                labels[path].append((int(row["face"]), row["perceived_gender"].lower()))

    def corners(boxes: np.ndarray) -> np.ndarray:
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])

    faces = defaultdict(list)
    for path, result in zip(labels, predictor.predict_many(labels), strict=True):
        if result.faces:
            detected = np.array([face.box for face in result.faces])
            overlaps = iou(corners(boxes[path.stem]), corners(detected))
            for index, gender in labels[path]:
                face = result.faces[overlaps[index].argmax()]
                if overlaps[index].max() >= 0.4 and face.box[3] >= MIN_FACE:
                    faces[gender].append(face)
    return faces


def shares(wider: Path, predictor: softbio.Predictor) -> None:
    faces, lots = wider_faces(wider, predictor), random.Random(0)
    women, men = (
        [(face.p_female >= 0.5, one_face(face, predictor.model.info)) for face in faces[gender]]
        for gender in ("female", "male")
    )
    print(f"WIDER: {len(women)} women and {len(men)} men")
    for share in (0.1, 0.5, 0.9):
        figures = []
        for _ in range(CROWDS):
            size = round(share * CROWD)
            crowd = lots.choices(women, k=size) + lots.choices(men, k=CROWD - size)
            called, people = zip(*crowd, strict=True)
            row = totals_row(sum(people, Totals()))
            figures.append([np.mean(called), *(row[name] for name in SHARE_COLUMNS)])
        called, estimate, low, high = np.transpose(figures)
        print(
            f"  {share:.0%} women: called {called.mean():.1%}, corrected {estimate.mean():.1%}; "
            f"the interval covers {np.mean((low <= share) & (share <= high)):.0%} "
            f"and is {100 * np.mean(high - low):.1f} points wide"
        )


def age_bands(utkface: Path, predictor: softbio.Predictor) -> None:
    """The error is the part of a crowd that would have to change bands for the totals to be right."""
    lots, info = random.Random(0), predictor.model.info
    samples = lots.sample([s for s in read_dataset([utkface]).samples if s.age], UTK_FACES)
    results = predictor.predict_many((s.path for s in samples), crops=True)
    plain = replace(info, age_confusion=None)
    people = [
        (sample.age[0], one_face(result.faces[0], plain), one_face(result.faces[0], info))
        for sample, result in zip(samples, results, strict=True)
    ]
    print("UTKFace:")
    for name, (youngest, oldest) in AGE_RANGES.items():
        eligible, errors = [p for p in people if youngest <= p[0] <= oldest], []
        for _ in range(CROWDS // 3):
            ages, *versions = zip(*lots.sample(eligible, CROWD), strict=True)
            truth = np.bincount(band_index(np.array(ages), AGE_BANDS), minlength=len(AGE_BANDS))
            rows = [totals_row(sum(version, Totals())) for version in versions]
            bands = np.array([[row[column] for column in AGE_COLUMNS] for row in rows])
            errors.append(np.abs(bands - truth).sum(axis=1) / 2 / CROWD)
        before, after = np.mean(errors, axis=0)
        print(f"  {name}: {before:.1%} in the wrong band as judged, {after:.1%} corrected")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    args = parser.parse_args()
    predictor = softbio.Predictor(args.model)
    shares(args.data / "wider", predictor)
    age_bands(args.data / "utkface", predictor)


if __name__ == "__main__":
    main()
