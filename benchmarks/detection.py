"""From photo to answer, beside InsightFace: python -m benchmarks.detection DATA [--part dev]

A face counts if it is 24 px or taller, and is found if a box overlaps it by an IoU of 0.4. A false
face overlaps no WIDER box by 0.3. "test" has only the faces with a published gender; "dev", which
is for choices, has no genders. Scenes and real masks have no labels: see `face_free` and `masks`.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.io import loadmat

import softbio
from benchmarks.hardships import drawn_mask
from benchmarks.peers import InsightFace
from recipes.detector import parts
from softbio.data.duplicates import copy_groups
from softbio.data.fingerprints import fingerprint_all
from softbio.faces.detector import Detector
from softbio.media.geometry import iou
from softbio.media.images import load_image
from softbio.media.sources import walk

# A tool gives boxes, [n, 4], and whether each face is called female.
Tool = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
YUNET = "peers/yunet/yunet_n_dynamic.onnx"


class Photo(NamedTuple):
    path: str
    boxes: np.ndarray
    counted: np.ndarray
    female: np.ndarray
    hard: np.ndarray  # in profile or partly covered, and 48 px or taller


def softbio_tool(model: str | None, detector: Path | None) -> Tool:
    predictor = softbio.Predictor(model, detector=detector)

    def run(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        faces = predictor.predict(image)
        boxes = np.array([face.box for face in faces], float).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        return boxes, np.array([face.p_female >= 0.5 for face in faces])

    return run


def insightface_tool(peer: InsightFace) -> Tool:
    def run(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes = peer.detect(image)
        return boxes, np.array([peer.classify(image, box)[0] == "female" for box in boxes])

    return run


def wider_photos(data: Path, part: str) -> Iterator[Photo]:
    with (data / "wider/demographics_val.csv").open() as file:
        genders = {
            (Path(r["file"]).stem, int(r["face"])): r["perceived_gender"]
            for r in csv.DictReader(file)
        }
    name = "val" if part == "test" else "train"
    table = loadmat(data / f"wider/wider_face_split/wider_face_{name}.mat")
    columns = ("file_list", "pose_label_list", "occlusion_label_list")
    names, poses, covers = (np.concatenate(table[column][:, 0])[:, 0] for column in columns)
    unusual = {n[0]: (p + c).ravel() > 0 for n, p, c in zip(names, poses, covers, strict=True)}
    for path, boxes, invalid in parts.wider(data, part):
        stem, heights = Path(path).stem, boxes[:, 3] - boxes[:, 1]
        gender = np.array([genders.get((stem, index), "") for index in range(len(boxes))])
        known = np.isin(gender, ("Female", "Male")) if part == "test" else ~invalid
        if (counted := known & (heights >= 24)).any():
            hard = unusual[stem] & ~invalid & (heights >= 48)
            yield Photo(path, boxes, counted, gender == "Female", hard)


def score(tool: Tool, photos: list[Photo], turns: int = 0) -> str:
    totals: Counter[str] = Counter()
    for photo in photos:
        image = np.ascontiguousarray(np.rot90(load_image(photo.path), -turns))
        boxes, female = tool(image)
        height, width = image.shape[:2]
        for _ in range(turns):  # anticlockwise, back again
            boxes = boxes[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, width, 0, width)
            height, width = width, height
        overlap = iou(photo.boxes, boxes)
        hit = overlap.max(axis=1, initial=0) >= 0.4
        right = hit & (female[overlap.argmax(axis=1)] == photo.female) if len(boxes) else hit
        totals.update(
            faces=photo.counted.sum(),
            found=hit[photo.counted].sum(),
            right=right[photo.counted].sum(),
            false=(overlap.max(axis=0) < 0.3).sum(),
            hard=photo.hard.sum(),
            hard_found=hit[photo.hard].sum(),
        )
    return (
        f"found {totals['found'] / totals['faces']:.1%} of {totals['faces']}, with the right gender "
        f"{totals['right'] / totals['faces']:.1%} ({totals['right'] / max(totals['found'], 1):.1%} of "
        f"those), {totals['false']} false; {totals['hard_found']} of {totals['hard']} hard faces"
    )


def face_free(data: Path, part: str) -> list[str]:
    """Model-labelled: the scenes in which YuNet-n and det_500m do not agree on a face."""
    yunet, peer = Detector(data / YUNET, threshold=0.6), InsightFace(data / "peers")

    def has_face(image: np.ndarray) -> bool:
        boxes = yunet(image).boxes
        return bool(len(boxes) and (iou(boxes, peer.detect(image)) > 0.3).any())

    return [path for path in parts.scenes(data, part) if not has_face(load_image(path))]


def not_people(detectors: dict[str, Detector], data: Path, part: str) -> None:
    empty = face_free(data, part)
    animals = [path for path in parts.scenes(data, part) if parts.is_animal(path)]
    for name, detector in detectors.items():
        with_face = {path for path in {*empty, *animals} if detector(load_image(path))}
        # Some animal photos do show a person, so they are named for a look.
        named = sorted(Path(path).stem for path in with_face.intersection(animals))
        print(
            f"  {name}: a face in {len(with_face.intersection(empty))} of {len(empty)} face-free "
            f"scenes, and in {len(named)} of {len(animals)} animal photos: {', '.join(named)}"
        )


def masks(detectors: dict[str, Detector], data: Path) -> None:
    """Drawn masks on LFW, and real ones in photos of which training saw no copy."""
    trained, others = parts.masked(data, "train"), parts.masked(data, "test")
    fingerprints, _ = fingerprint_all(trained + others)
    groups = dict(zip(fingerprints, copy_groups(list(fingerprints.values())), strict=True))
    seen = {groups[path] for path in trained if path in groups}
    real = [path for path in others if path in groups and groups[path] not in seen]
    portraits = [load_image(path) for path in list(walk(data / "lfw/images"))[::44]]
    portraits = [image.copy() for image in portraits]
    for index, image in enumerate(portraits):  # this part of an LFW photo is a FairFace crop
        image[76:186, 70:180] = drawn_mask(image[76:186, 70:180], index)
    for name, detector in detectors.items():
        drawn = np.mean([_covers_centre(detector(image).boxes) for image in portraits])
        counts = [len(detector(load_image(path))) for path in real]
        print(
            f"  {name}: {drawn:.1%} of {len(portraits)} drawn masks; {sum(counts)} faces in "
            f"{np.count_nonzero(counts)} of {len(real)} real photos"
        )


def _covers_centre(boxes: np.ndarray) -> bool:
    return bool(((boxes[:, :2] < 125) & (boxes[:, 2:] > 125)).all(axis=1).any())


def grids(detector: Detector, data: Path) -> None:
    """The faces that are found in grids of 36, all in one grid of 1,024."""

    def found(tiles: list[np.ndarray], side: int) -> np.ndarray:
        grid = np.vstack([np.hstack(tiles[i : i + side]) for i in range(0, side * side, side)])
        boxes = detector(grid).boxes
        columns, rows = ((boxes[:, :2] + boxes[:, 2:]) / 2 // 96).astype(int).T
        return np.isin(np.arange(side * side), rows * side + columns)

    tiles = [cv2.resize(load_image(p), (96, 96)) for p in list(walk(data / "fairface/val"))[:1044]]
    easy = np.concatenate([found(tiles[i : i + 36], 6) for i in range(0, 1044, 36)])[:1024]
    print(
        f"  {easy.mean():.1%} in grids of 36; {found(tiles, 32)[easy].mean():.1%} of those in one of 1,024"
    )


def main() -> None:
    sections = ["photos", "turned", "scenes", "masks", "grids"]
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=("test", "dev"), default="test")
    parser.add_argument("--only", nargs="*", choices=sections, default=sections)
    parser.add_argument("--detector", type=Path, help="in place of the bundled one")
    parser.add_argument("--model")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    data, ours = args.data, softbio_tool(args.model, args.detector)
    photos = list(wider_photos(data, args.part))
    detectors = {"softbio": Detector(args.detector), "YuNet-n": Detector(data / YUNET)}
    if "photos" in args.only:
        print(f"{len(photos)} WIDER photos\n  softbio: {score(ours, photos)}")
        print("  with YuNet-n:", score(softbio_tool(args.model, data / YUNET), photos))
        print("  InsightFace:", score(insightface_tool(InsightFace(data / "peers")), photos))
    if "turned" in args.only:
        for turns in (1, 2, 3):
            print(f"Turned by {90 * turns}°: {score(ours, photos, turns)}")
    if "scenes" in args.only:
        print("Not people")
        not_people(detectors, data, args.part)
    if "masks" in args.only:
        print("Masks")
        masks(detectors, data)
    if "grids" in args.only:
        print("Dense crowds")
        grids(detectors["softbio"], data)


if __name__ == "__main__":
    main()
