"""Accuracy against labels: python -m benchmarks.few_labels DATA OUT [PREFIX ...]

Trains each run whose name starts with a PREFIX (all by default), resuming where it stopped, then
prints the mean over seeds. DATA holds `celeba`, `utkface` and `scenes`.
"""

import argparse
import random
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import softbio
from recipes.detector.parts import scenes
from softbio.data.reading import read_dataset
from softbio.data.samples import Dataset, Sample
from softbio.experiments.catalogue import EXPERIMENTS
from softbio.runs.folder import RunFolder
from softbio.training.engine.memory import keep_freed_memory

POOL = 10_000  # training images in the skewed and the junk runs
SEEDS = {0: 3, 100: 3, 200: 1, 500: 1, 1000: 3}
RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    **{
        f"celeba-distill-{labels}-seed{seed}": ("celeba", {"labels": labels, "seed": seed})
        for labels, seeds in SEEDS.items()
        for seed in range(seeds)
    },
    **{
        f"celeba-{method}-100-seed{seed}": (
            "celeba",
            {"labels": 100, "seed": seed, "method": method},
        )
        for method in ("supervised", "self-ensemble")
        for seed in range(3)
    },
    "eyes-distill-100-seed0": ("celeba", {"labels": 100, "region": "eyes"}),
    "age-distill-1000-seed0": ("utkface", {"labels": 1000, "task": "age"}),
    **{
        f"{pool}-{method}-100-seed0": (pool, {"labels": 100, "method": method})
        for pool in ("skewed", "junk")
        for method in ("distill", "supervised")
    },
}


def load(data: Path, name: str, out: Path) -> Dataset:
    if name in ("celeba", "utkface"):
        return read_dataset(data / name)
    celeba, lots = read_dataset(data / "celeba"), random.Random(0)
    train = [sample for sample in celeba.samples if sample.split == "train"]
    if name == "skewed":
        men, women = ([s for s in train if s.gender == gender] for gender in ("male", "female"))
        pool = lots.sample(men, POOL * 9 // 10) + lots.sample(women, POOL // 10)
    else:
        pool = lots.sample(train, POOL * 4 // 5) + junk(data, out / "junk-images", POOL // 5)
    return replace(celeba, samples=pool + [s for s in celeba.samples if s.split == "test"])


def junk(data: Path, folder: Path, count: int) -> list[Sample]:
    """Corners of scene photos."""
    folder.mkdir(parents=True, exist_ok=True)
    photos = scenes(data, "train")
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            image = Image.open(photos[number // 4]).convert("RGB").resize((267, 327))
            left, top = 89 * (number % 2), 109 * (number // 2 % 2)
            image.crop((left, top, left + 178, top + 218)).save(path)
    return [Sample(str(path.absolute())) for path in paths]


def plot(results: dict[str, list[dict[str, Any]]], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes, columns = figure.subplots(), [str(labels) for labels in SEEDS]
    ours = [100 * np.mean([s["accuracy"] for s in results[f"celeba-distill-{n}"]]) for n in SEEDS]
    axes.plot(columns, ours, "o-", label="softbio, default")
    cells = [*EXPERIMENTS["a-celeba"].cells, *EXPERIMENTS["a-fixmatch"].cells]
    for method, name in (("fixmatch", "FixMatch"), ("self-ensemble", "self-ensemble")):
        figures = [cell.published["*"] for cell in cells if cell.row == method]
        axes.plot(columns[1:], figures, "x:", label=f"{name}, published")
    axes.set(xlabel="labels", ylabel="CelebA gender accuracy (%)", ylim=(83, 100))
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("prefixes", nargs="*", default=[""])
    args = parser.parse_args()
    keep_freed_memory()  # as `softbio train` does
    results = defaultdict(list)
    for name, (source, options) in RUNS.items():
        if name.startswith(tuple(args.prefixes)):
            run = RunFolder(args.out / name)
            if not run.finished:
                softbio.train(load(args.data, source, args.out), out=run, resume=True, **options)
            scores = run.read_metrics()["scores"]
            results[name.rpartition("-")[0]].append(scores[options.get("task", "gender")])
    for name, runs in results.items():
        for key in ("accuracy", "balanced_accuracy", "mae"):
            if values := [scores[key] for scores in runs if key in scores]:
                print(
                    f"{name}: {key} {np.mean(values):.4f}", *(f"({value:.4f})" for value in values)
                )
    if all(f"celeba-distill-{labels}" in results for labels in SEEDS):
        plot(results, args.out / "labels.png")


if __name__ == "__main__":
    main()
