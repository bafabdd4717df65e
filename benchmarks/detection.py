"""Face detectors on WIDER val and on scenes: python -m benchmarks.detection DATA [FILE.onnx ...]

AP is at IoU 0.5 over the faces 32 px or taller once the photo's long side is 640; smaller faces
count neither way. A scene is face-free unless YuNet-n and det_500m agree on a face in it.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.peers import InsightFace
from recipes.detector.photos import scenes, wider
from softbio.faces.detector import THRESHOLD, Detector
from softbio.media.geometry import iou, resize
from softbio.media.images import load_image


def average_precision(detector: Detector, photos: list) -> tuple[float, float, float, int]:
    """AP, then recall and precision at the default threshold, and the number of faces."""
    hits, total = [], 0
    for path, boxes, invalid in photos:
        image = load_image(path)
        scale = 640 / max(image.shape)
        found = detector(resize(image, *(round(side * scale) for side in image.shape[:2])))
        boxes = boxes * scale
        counted = ~invalid & (boxes[:, 3] - boxes[:, 1] >= 32)
        total += counted.sum()
        overlap, taken = iou(found.boxes, boxes), set()
        for row in np.argsort(-found.scores):
            best = overlap[row].argmax()
            if overlap[row, best] >= 0.5:
                if counted[best]:
                    hits.append((found.scores[row], best not in taken))
                    taken.add(best)
            elif found.boxes[row, 3] - found.boxes[row, 1] >= 32:
                hits.append((found.scores[row], False))
    scores, right = np.array(sorted(hits, reverse=True)).T
    precision = right.cumsum() / np.arange(1, len(right) + 1)
    ap = (np.maximum.accumulate(precision[::-1])[::-1] * right).sum() / total
    sure = right[scores >= THRESHOLD]
    return ap, sure.sum() / total, sure.mean(), total


def face_free(data: Path, part: str) -> list[str]:
    yunet = Detector(data / "peers/yunet/yunet_n_dynamic.onnx", threshold=0.6)
    insightface = InsightFace(data / "peers")

    def has_face(path: str) -> bool:
        image = load_image(path)
        return bool((iou(yunet(image).boxes, insightface.detect(image)) > 0.3).any())

    return [path for path in scenes(data / "scenes", part) if not has_face(path)]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("others", nargs="*", type=Path)
    args = parser.parse_args()
    photos, empty = wider(args.data / "wider", "val"), face_free(args.data, "test")
    for path in (None, *args.others):
        ap, recall, precision, total = average_precision(Detector(path, threshold=0.05), photos)
        detector = Detector(path)
        false = sum(bool(detector(load_image(scene))) for scene in empty)
        print(
            f"{detector.path.name}: AP {ap:.1%} over {total} faces; recall {recall:.1%} and "
            f"precision {precision:.1%} by default; a face in {false} of {len(empty)} scenes"
        )


if __name__ == "__main__":
    main()
