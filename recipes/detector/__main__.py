"""Train the bundled face detector: python -m recipes.detector DATA YUNET.onnx OUT

DATA holds `wider`, `fairface` and `scenes`. A stopped run goes on from its last checkpoint.
"""

import argparse
import math
import time
from pathlib import Path

import cv2
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader

from recipes.detector import photos
from recipes.detector.crops import Batches
from recipes.detector.export import export
from recipes.detector.loss import detection_loss
from recipes.detector.network import FaceNetwork
from softbio.core.files import atomic
from softbio.core.threads import cores
from softbio.training.augment.photometric import degrade, recolour
from softbio.training.engine import checkpoint

RATE = 6e-3


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("data", "yunet", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--batch", type=int, default=192)
    parser.add_argument("--limit", type=int, help="photos of each kind, for a trial")
    parser.add_argument("--workers", type=int, default=max(1, cores() - 4))
    args = parser.parse_args()

    batches = Batches(photos.load(args.data, args.yunet, args.limit), args.batch, args.steps)
    accelerator = Accelerator(mixed_precision="bf16" if torch.cuda.is_available() else "no")
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    network = FaceNetwork().to(accelerator.device, memory_format=torch.channels_last)
    groups = [
        {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": 0.05},
        {"params": [p for p in network.parameters() if p.ndim == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    saved = args.out / checkpoint.FILE
    start = checkpoint.saved_step(saved)
    if start:
        checkpoint.load(saved, network, optimizer)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=range(start, args.steps),
        num_workers=args.workers,
        pin_memory=torch.cuda.is_available(),
        worker_init_fn=lambda _: cv2.setNumThreads(1),
        multiprocessing_context="fork",
    )
    began = time.monotonic()
    for step, batch in enumerate(loader, start + 1):
        images, faces = (part.to(accelerator.device, non_blocking=True) for part in batch)
        images = degrade(recolour(images.permute(0, 3, 1, 2) / 255), smallest=0.4)
        images = (images.flip(1) * 255).contiguous(memory_format=torch.channels_last)
        with accelerator.autocast():
            outputs = torch.cat(network(images), dim=1)
        losses = detection_loss(outputs.float(), faces, images.shape[-1])
        optimizer.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        rate = RATE * min(step / 300, 0.5 + 0.5 * math.cos(math.pi * step / args.steps))
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.step()
        if step % 250 == 0 or step == args.steps:
            checkpoint.save(saved, step, network, optimizer)
            shown = " ".join(f"{loss:.3f}" for loss in losses.tolist())
            print(f"step {step}, {time.monotonic() - began:.0f} s: score, box, points {shown}")

    with atomic(args.out / "detector.onnx") as partial:
        partial.write_bytes(export(network, batches[0][0]))


if __name__ == "__main__":
    main()
