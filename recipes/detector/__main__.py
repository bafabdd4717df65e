"""Train the bundled face detector: python -m recipes.detector DATA YUNET_N.onnx OUT

DATA holds `wider`, `scenes`, `masked`, `celeba`, `fairface` and `fairface-wide`. A stopped run goes
on from its last checkpoint. The last step's weights are kept: no checkpoint is chosen.
"""

import argparse
from pathlib import Path

import cv2
import torch
from torch import nn
from torch.utils.data import DataLoader

from recipes.detector import photos
from recipes.detector.crops import Crops
from recipes.detector.export import export
from recipes.detector.lessons import Lessons
from recipes.detector.loss import cell_loss, unexplained
from recipes.detector.network import FaceNetwork, YuNet
from recipes.schedule import Schedule
from recipes.soap import Soap
from softbio.core.files import atomic
from softbio.core.threads import cores
from softbio.training.engine.memory import keep_freed_memory

NEW_RATE, OLD_RATE = 0.03, 0.004  # for new layers and YuNet's, in shares of a typical weight
MAPS_WEIGHT = 4


def soap(rates: dict[nn.Module, float]) -> Soap:
    return Soap(
        {"params": [weight], "peak_rate": rate * max(weight.square().mean().sqrt().item(), 0.1)}
        for module, rate in rates.items()
        for weight in module.parameters()
    )


def fit(crops: Crops, yunet: Path, out: Path, steps: int) -> FaceNetwork:
    torch.manual_seed(0)
    teacher = YuNet(yunet)
    teacher.even_out(torch.from_numpy(crops.batch(0)[0]).permute(0, 3, 1, 2).flip(1).float())
    lessons = Lessons(crops, teacher)
    network = FaceNetwork(teacher).to(memory_format=torch.channels_last)

    rates = dict.fromkeys([network.extras, network.turn_heads], NEW_RATE)
    rates |= dict.fromkeys([network.trunk, network.heads], OLD_RATE)
    schedule = Schedule(out / "detector.safetensors", network, soap(rates), steps)
    loader = DataLoader(
        lessons,
        batch_size=None,
        sampler=range(schedule.step, steps),
        num_workers=min(4, max(1, cores() - 1)),
        multiprocessing_context="fork",
    )
    for lesson in loader:
        maps, cells, turns = network(lesson.front)
        terms = {"maps": MAPS_WEIGHT * unexplained(maps, lesson.maps)}
        schedule.update(terms | cell_loss(cells, turns, lesson.cells))
    return network


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("data", "yunet", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--batch", type=int, default=12)
    parser.add_argument("--limit", type=int, default=3000, help="photos of each kind")
    args = parser.parse_args()
    keep_freed_memory()
    cv2.setNumThreads(1)  # its pool of threads would hang the forked workers
    torch.set_num_threads(max(1, cores() // 2))

    crops = Crops(photos.load(args.data, args.yunet, args.limit), args.batch)
    network = fit(crops, args.yunet, args.out, args.steps)
    with atomic(args.out / "detector.onnx") as partial:
        partial.write_bytes(export(network))


if __name__ == "__main__":
    main()
