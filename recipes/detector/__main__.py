"""Train the bundled face detector: python -m recipes.detector DATA YUNET_N.onnx OUT

DATA holds `wider`, `scenes`, `masked`, `celeba`, `fairface` and `fairface-wide`. A stopped run goes
on from its last checkpoint. The last step's weights are kept: no checkpoint is chosen.
"""

import argparse
import itertools
import math
from pathlib import Path

import cv2
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from recipes.detector import photos
from recipes.detector.crops import Batches
from recipes.detector.export import export
from recipes.detector.loss import FeatureLoss, detection_loss
from recipes.detector.network import FaceNetwork, YuNet
from recipes.schedule import DEVICE, Schedule, adamw, autocast
from softbio.core.files import atomic
from softbio.core.threads import cores
from softbio.training.augment.photometric import degrade, recolour

RATE = 6e-3  # of the new layers; those taken from the teacher get a third of it
# The feature loss's weight at the start and at the end. The boxes count for more as it falls.
FIRST_WEIGHT, LAST_WEIGHT = 16, 1.5


def as_planes(pictures: Tensor) -> Tensor:
    return pictures.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2).float()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("data", "yunet", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument("--minutes", type=float, default=math.inf, help="at most")
    parser.add_argument("--batch", type=int, default=160)
    parser.add_argument("--limit", type=int, help="photos of each kind, for a trial")
    args = parser.parse_args()
    cv2.setNumThreads(1)  # its pool of threads would hang the forked workers

    batches = Batches(photos.load(args.data, args.yunet, args.limit), args.batch)
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    teacher, network, feature_loss = YuNet(args.yunet), FaceNetwork(), FeatureLoss()
    trained = nn.ModuleList([network, feature_loss])
    for module in (teacher, trained):
        module.to(DEVICE, memory_format=torch.channels_last)
    network.start_from(teacher, as_planes(torch.from_numpy(batches[0][0])))

    rates = dict.fromkeys([network.front, network.extras, network.heads], RATE)
    rates |= dict.fromkeys([network.trunk, feature_loss], RATE / 3)
    saved = args.out / "detector-checkpoint.safetensors"
    schedule = Schedule(saved, trained, adamw(rates, 0.02), args.steps, args.minutes)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(schedule.step),
        num_workers=max(1, cores() - 3),
        pin_memory=DEVICE.type == "cuda",
        multiprocessing_context="fork",
    )
    for pictures, faces, turns in itertools.takewhile(lambda _: schedule.progress < 1, loader):
        clean = as_planes(pictures)
        spoiled = degrade(recolour(clean / 255), smallest=0.45) * 255
        with autocast():
            maps = network.maps(spoiled.contiguous(memory_format=torch.channels_last))
            outputs, unexplained = network.cells(maps), feature_loss(maps, teacher(clean))
        terms = detection_loss(outputs.float(), faces, turns, clean.shape[-1])
        weight = FIRST_WEIGHT * (LAST_WEIGHT / FIRST_WEIGHT) ** schedule.progress
        schedule.update(terms | {"features": weight * unexplained})

    with atomic(args.out / "detector.onnx") as partial:
        partial.write_bytes(export(network, batches[0][0]))


if __name__ == "__main__":
    main()
