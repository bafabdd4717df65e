"""Make the bundled gender and age models: python -m recipes.gender_age FAIRFACE OUT [STEP ...]

The steps, in order, are `teacher`, `default`, `tiny`, `harden`, `bundle` and `large`. They
write OUT/default.onnx, OUT/tiny.onnx and OUT/large.safetensors. `large` builds on the installed
default model, so install the new one first. A stopped run goes on from its last checkpoint. The
last step's weights are kept: no checkpoint is chosen.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import torch

from recipes.gender_age import faces, hardening, mimicry, shipping, stacking
from softbio.core.threads import cores
from softbio.runtime.model import Model
from softbio.training.engine.memory import keep_freed_memory

HARDENING_STEPS = 5000


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("fairface", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=[*mimicry.RUNS, "harden", "bundle"])
    parser.add_argument("--start", type=Path, help="the model to harden; by default, OUT/default")
    parser.add_argument("--steps", type=int, help="for a trial")
    args = parser.parse_intermixed_args()
    keep_freed_memory()
    cv2.setNumThreads(1)  # its pool of threads would hang the forked workers
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        if name in mimicry.RUNS:
            mimicry.train(name, args.fairface, args.out, args.steps)
            continue
        samples = faces.split(args.fairface, args.out)
        held = faces.load(samples["calibration"], 224)
        if name == "large":
            stacking.fit(samples["labelled"], held, args.out)
            continue
        if name == "bundle":
            shipping.bundle(args.out / "hardened.onnx", args.out / "default.onnx", held)
            shipping.bundle(args.out / "tiny", args.out / "tiny.onnx", held)
            continue
        torch.set_num_threads(max(1, cores() - 1))
        start = Model(args.start or args.out / "default")
        steps, saved = args.steps or HARDENING_STEPS, args.out / "hardening.safetensors"
        labelled = faces.load(samples["labelled"], 128)
        network = hardening.harden(start.path, labelled, saved, steps)
        training = start.info.training | {"hardening_steps": steps}
        info = replace(start.info, training=training)
        shipping.write_small(args.out / "hardened.onnx", network, info, held)


if __name__ == "__main__":
    main()
