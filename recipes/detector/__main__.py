"""Train the bundled face detector: python -m recipes.detector DATA YUNET_N.onnx OUT

DATA holds `wider`, `scenes`, `masked`, `celeba`, `fairface` and `fairface-wide`. A stopped run goes
on from its last checkpoint. The last step's weights are kept: no checkpoint is chosen.
"""

import argparse
import itertools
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
from recipes.detector.schedule import DEVICE, Schedule, adamw, autocast
from softbio.core.files import atomic
from softbio.core.threads import cores
from softbio.training.augment.photometric import degrade, recolour
from softbio.training.engine.memory import keep_freed_memory

RATE = 3e-3  # of the added layers; the heads get four times it, and YuNet's layers a sixth
# The feature loss's weight at the start and at the end. The boxes count for more as it falls.
FIRST_WEIGHT, LAST_WEIGHT = 8, 3


def as_planes(pictures: Tensor) -> Tensor:
    return pictures.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2).float()


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("data", "yunet", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=7600)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--limit", type=int, default=1800, help="photos of each kind")
    args = parser.parse_args()
    keep_freed_memory()
    cv2.setNumThreads(1)  # its pool of threads would hang the forked workers

    batches = Batches(photos.load(args.data, args.yunet, args.limit), args.batch)
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    teacher, feature_loss = YuNet(args.yunet), FeatureLoss()
    network = FaceNetwork(teacher.front)
    trained = nn.ModuleList([network, feature_loss])
    for module in (teacher, trained):
        module.to(DEVICE, memory_format=torch.channels_last)
    network.start_from(teacher, as_planes(torch.from_numpy(batches[0][0])))

    rates = {network.extras: RATE, network.heads: 4 * RATE}
    rates |= dict.fromkeys([network.trunk, feature_loss], RATE / 6)
    saved = args.out / "detector-checkpoint.safetensors"
    schedule = Schedule(saved, trained, adamw(rates, 0.02), args.steps)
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
        clean[::4] = recolour(clean[::4] / 255) * 255
        images = (
            degrade(clean / 255, smallest=0.45)
            .mul_(255)
            .contiguous(memory_format=torch.channels_last)
        )
        with autocast():
            front = teacher.front(images)
            maps = network.trunk(front, network.extras)
            outputs = torch.cat(network.levels(maps), dim=1)
            unexplained = feature_loss(maps, teacher.trunk(front))
        terms = detection_loss(outputs.float(), faces, turns, clean.shape[-1])
        weight = FIRST_WEIGHT * (LAST_WEIGHT / FIRST_WEIGHT) ** schedule.progress
        schedule.update(terms | {"features": weight * unexplained})

    with atomic(args.out / "detector.onnx") as partial:
        partial.write_bytes(export(network))


if __name__ == "__main__":
    main()
