"""50 suggested labels against 50 and 100 random ones: python -m benchmarks.suggestions DATA

Judged on the teacher's probe, over ten seeds. Each seed draws 500 images to choose from and
tests on 500 others. "fast" is the DINOv2 probe alone, which is all that a class column has to
go on once prompts cannot help; "both" adds SigLIP and its prompts.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import torch

from softbio.core.tasks import GENDER
from softbio.data.faces import Cutter
from softbio.data.fingerprints import fingerprint_all
from softbio.data.reading import read_dataset
from softbio.media.geometry import Crop
from softbio.training.networks.heads import Heads
from softbio.training.suggest import most_telling
from softbio.training.teachers.features import FAST, SLOW, FeatureCache
from softbio.training.teachers.probe import error, fit_probe, standardise
from softbio.training.teachers.prompts import prompt_answers


def compare(name: str, fast: torch.Tensor, slow: torch.Tensor, truth: torch.Tensor) -> None:
    prior = prompt_answers(slow, GENDER)
    fast, slow = standardise(fast, fast), standardise(slow, slow)
    results: dict[tuple[str, str], list[float]] = {}
    for seed in range(10):
        pool, test = torch.randperm(
            len(truth), generator=torch.Generator().manual_seed(seed)
        ).chunk(2)
        suggested = pool[most_telling(fast[pool], torch.zeros(len(pool), dtype=torch.bool), 50)]
        for how, rows in (
            ("50 suggested", suggested),
            ("50 random", pool[:50]),
            ("100 random", pool[:100]),
        ):
            for teacher, parts, start in (("fast", [fast], None), ("both", [slow, fast], prior)):
                probe = fit_probe(
                    GENDER,
                    [p[rows] for p in parts],
                    truth[rows],
                    None if start is None else start[rows],
                )
                wrong = error(GENDER, probe(parts, start)[test], truth[test])
                results.setdefault((teacher, how), []).append(1 - wrong)
    print(
        name,
        *(
            f"{teacher}, {how}: {np.mean(own):.1%};"
            for (teacher, how), own in sorted(results.items())
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for name in ("celeba", "eyes"):
        samples = random.Random(0).sample(
            [s for s in read_dataset(data / name).samples if s.split != "test"], 1000
        )
        paths = [sample.path for sample in samples]
        prints, _ = fingerprint_all(paths)
        source = (
            Cutter(Crop(96, 96)),
            paths,
            [prints[path].digest for path in paths],
            torch.device("cpu"),
        )
        fast, slow = (
            FeatureCache(encoder, *source)(torch.arange(len(paths))) for encoder in (FAST, SLOW)
        )
        compare(name, fast, slow, Heads([GENDER]).encode(samples))


if __name__ == "__main__":
    main()
