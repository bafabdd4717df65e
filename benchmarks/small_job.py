"""600 eye images and 100 labels to a checked int8 file: python -m benchmarks.small_job DATA OUT [DRAW ...]

Each draw runs `train` and `export --int8` with their defaults and an empty cache, then scores both
files on 3,000 other eyes. DATA holds `eyes`. The defaults were chosen on every other image, in
order of path; this uses the rest.
"""

import argparse
import os
import random
import statistics
from pathlib import Path

import softbio
from benchmarks.measuring import SOFTBIO, command, link_folder
from softbio.core.tables import write_csv
from softbio.data.reading import read_dataset
from softbio.data.samples import Dataset

POOL, LABELS, UNSEEN = 600, 100, 3000


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("draws", type=int, nargs="*", default=[0, 1, 2])
    args = parser.parse_args()
    eyes = sorted(read_dataset(args.data / "eyes").samples, key=lambda sample: sample.path)[1::2]
    accuracies = []
    for draw in args.draws:
        drawn, folder = random.Random(draw).sample(eyes, POOL + UNSEEN), args.out / str(draw)
        images = link_folder(folder / "images", [sample.path for sample in drawn[:POOL]])
        labels = [(f"images/{n}.jpg", sample.gender) for n, sample in enumerate(drawn[:LABELS])]
        write_csv(folder / "labels.csv", ("path", "gender"), labels)
        os.environ["SOFTBIO_CACHE"], run = str(folder / "cache"), folder / "run"
        training, _ = command(
            *SOFTBIO, "train", folder / "labels.csv", "--unlabeled", images, "--out", run
        )
        exporting, _ = command(*SOFTBIO, "export", run, "--int8")
        files = [run / "export/model-int8.onnx", run / "model.onnx"]
        scores = softbio.evaluate(Dataset("eyes", drawn[POOL:]), files, crops=True, split="all")
        accuracies.append(scores["gender"]["accuracy"])
        print(
            f"draw {draw}: {training:.0f} s to train and {exporting:.0f} s to export;",
            f"int8 {accuracies[-1]:.2%} in {files[0].stat().st_size / 1e6:.1f} MB,",
            f"float {scores['others'][0]['gender']['accuracy']:.2%}",
            f"in {files[1].stat().st_size / 1e6:.1f} MB;",
            f"{scores['seen_in_training']} of the {UNSEEN:,} are copies of training images",
            flush=True,
        )
    print(f"mean int8 accuracy {statistics.mean(accuracies):.2%}")


if __name__ == "__main__":
    main()
