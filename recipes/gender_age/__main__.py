"""Train the bundled gender and age models: python -m recipes.gender_age FAIRFACE OUT [NAME ...]

`large` is fitted to FairFace's training labels, and then teaches `default` and `tiny`. A stopped
run goes on from its last checkpoint. The last step's weights are kept: no checkpoint is chosen.
"""

import argparse
import math
from pathlib import Path

import cv2
import torch

from recipes.gender_age import faces, lessons, shipping, student, teacher
from recipes.gender_age.student import Student
from recipes.schedule import DEVICE
from softbio.runtime.large import download_tower

SMALL = "mobilenetv4_conv_small.e2400_r224_in1k"
STUDENTS = {
    "default": Student(f"{SMALL}:18", 96, 64, 30_000, 5e-3),
    "tiny": Student(f"{SMALL}:12", 48, None, 10_000, 8e-3),
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("fairface", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=["large", *STUDENTS])
    parser.add_argument("--tower", type=Path, help="a folder with a copy of the pretrained tower")
    parser.add_argument("--blends", type=int, default=160_000)
    parser.add_argument("--minutes", type=float, default=math.inf, help="at most, for a student")
    parser.add_argument("--batch", type=int, default=1024, help="the teacher takes an eighth")
    parser.add_argument("--limit", type=int, help="faces, for a trial")
    args = parser.parse_intermixed_args()
    cv2.setNumThreads(1)  # its pool of threads would hang the forked workers
    samples = faces.split(args.fairface, args.out)
    for name in args.names:
        side = 224 if name == "large" else 128
        labelled, held = (faces.load(part[: args.limit], side) for part in samples.values())
        saved = args.out / f"{name}-checkpoint.safetensors"
        if name == "large":
            tower = args.tower or download_tower()
            network, trained = teacher.fit(tower, labelled, saved, args.batch // 8)
            if DEVICE.type == "cuda":
                network.tower.bfloat16()
            with torch.no_grad():
                outputs = network.head(lessons.ask(network, held.images, len(held)))
            shipping.write_large(args.out / "large.safetensors", trained, outputs.cpu(), held)
            if not (args.out / lessons.FILE).exists():
                lessons.prepare(network, labelled, args.blends, args.out)
        else:
            taught = lessons.load(args.out)
            small = student.fit(STUDENTS[name], labelled, taught, saved, args.batch, args.minutes)
            shipping.write_student(args.out / f"{name}.onnx", small, STUDENTS[name], held)


if __name__ == "__main__":
    main()
