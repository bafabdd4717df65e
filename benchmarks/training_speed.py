"""FixMatch's images a second, against semilearn and the bare passes: python -m benchmarks.training_speed DATA

All three run MobileNetV3-Small at 96 px on 16 labelled and 112 unlabelled CelebA images a step.
semilearn's own data set, RandAugment, `train_step` and weight average are used, with the same
optimiser, and without the calls that move them to a GPU.
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import transforms

import softbio
from softbio.core.progress import display
from softbio.data.reading import read_dataset
from softbio.training.engine.memory import keep_freed_memory

BACKBONE, SIZE, LABELLED, UNLABELLED, STEPS = "mobilenetv3_small_100", 96, 16, 112, 40
IMAGES = LABELLED + 2 * UNLABELLED


def rate(step: Callable[[], object]) -> float:
    times = []
    for _ in range(STEPS):
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    return IMAGES / float(np.median(times))


def ours(data: Path) -> float:
    times: list[float] = []

    def clock(items: Iterable[Any], what: str, total: int | None) -> Iterator[Any]:
        for item in items:
            times.extend([time.perf_counter()] * (what == "Training"))
            yield item

    dataset, token = read_dataset(data), display.set(clock)
    with tempfile.TemporaryDirectory() as out:
        options = {
            "method": "fixmatch",
            "size": SIZE,
            "batch": LABELLED,
            "steps": STEPS,
            "labels": 100,
        }
        softbio.train(replace(dataset, samples=dataset.samples[:3000]), out=out, **options)
    display.reset(token)
    return IMAGES / float(np.median(np.diff(times)))


def bare() -> float:
    network = timm.create_model(BACKBONE, pretrained=True, num_classes=2).to(
        memory_format=torch.channels_last
    )
    images = torch.randn(IMAGES, 3, SIZE, SIZE).contiguous(memory_format=torch.channels_last)
    return rate(lambda: network(images).sum().backward())


def theirs(data: Path) -> float:
    unused = "aim wandb torchaudio torch.utils.tensorboard semilearn.nets semilearn.nets.utils semilearn.lighting"
    for name in unused.split():  # its package imports these for sound, text and logging
        sys.modules[name] = MagicMock()
    from semilearn.algorithms.fixmatch.fixmatch import FixMatch
    from semilearn.algorithms.hooks import FixedThresholdingHook, PseudoLabelingHook
    from semilearn.core.criterions import CELoss, ConsistencyLoss
    from semilearn.core.utils import EMA
    from semilearn.datasets.augmentation import RandAugment
    from semilearn.datasets.cv_datasets.datasetbase import BasicDataset

    for name in unused.split():
        del sys.modules[name]

    class Wrapped(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = timm.create_model(BACKBONE, pretrained=True, num_classes=2)

        def forward(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
            return dict.fromkeys(("logits", "feat"), self.network(images))

    pixels = np.stack(
        [Image.open(s.path).resize((SIZE, SIZE)) for s in read_dataset(data).samples[:3000]]
    )
    moves = [
        transforms.RandomCrop(SIZE, SIZE // 8, padding_mode="reflect"),
        transforms.RandomHorizontalFlip(),
    ]
    finish = [transforms.ToTensor(), transforms.Normalize(0.5, 0.25)]
    weak, strong = (
        transforms.Compose(moves + finish),
        transforms.Compose([*moves, RandAugment(3, 5), *finish]),
    )
    labels = np.arange(len(pixels)) % 2
    sets = (
        (BasicDataset("fixmatch", pixels, labels, 2, weak), LABELLED),
        (
            BasicDataset("fixmatch", pixels, labels, 2, weak, is_ulb=True, strong_transform=strong),
            UNLABELLED,
        ),
    )
    loaders = [
        DataLoader(images, size, shuffle=True, drop_last=True, num_workers=1)
        for images, size in sets
    ]
    batches = zip(
        *(itertools.chain.from_iterable(itertools.repeat(loader)) for loader in loaders),
        strict=False,
    )
    method = FixMatch.__new__(FixMatch)  # its constructor loads only its own data sets
    method.init(T=0.5, p_cutoff=0.95)
    hooks = {"PseudoLabelingHook": PseudoLabelingHook(), "MaskingHook": FixedThresholdingHook()}
    vars(method).update(
        model=Wrapped(), use_cat=True, lambda_u=1.0, hooks_dict=hooks, args=SimpleNamespace(), num_classes=2,
        ce_loss=CELoss(), consistency_loss=ConsistencyLoss(), amp_cm=torch.enable_grad,
    )  # fmt: skip
    optimizer = torch.optim.AdamW(method.model.parameters(), 3e-4)
    average = EMA(method.model, 0.999)
    average.register()

    def step() -> None:
        known, unknown = next(batches)
        outputs, _ = method.train_step(
            known["x_lb"], known["y_lb"], unknown["x_ulb_w"], unknown["x_ulb_s"]
        )
        outputs["loss"].backward()
        optimizer.step()
        optimizer.zero_grad()
        average.update()

    return rate(step)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data / "celeba"
    peer = theirs(data)
    keep_freed_memory()  # as `softbio train` does
    softbio_rate, limit = ours(data), bare()
    print(
        f"softbio {softbio_rate:.0f} images a second, {softbio_rate / limit:.0%} of the bare passes' {limit:.0f}",
        flush=True,
    )
    print(f"semilearn {peer:.0f}: softbio is {softbio_rate / peer:.2f} times as fast")


if __name__ == "__main__":
    main()
