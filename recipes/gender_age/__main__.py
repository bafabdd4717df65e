"""Make the bundled gender and age models: python -m recipes.gender_age FAIRFACE OUT [STEP ...]

The steps, in order, are `teacher`, `default`, `tiny`, `harden`, `bundle` and `large`. They
write OUT/default.onnx, OUT/tiny.onnx and OUT/large.safetensors. In `harden` the installed `large`
teaches, and `large` builds on the installed default model, so install the new one before that step.
A stopped run goes on from its last checkpoint. The last step's weights are kept: no checkpoint is
chosen.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2

from recipes.gender_age import faces, hardening, lessons, mimicry, probing, shipping, stacking
from softbio.data.samples import Sample
from softbio.runtime.large_network import read_head
from softbio.runtime.model import Model
from softbio.runtime.names import bundled_file
from softbio.training.engine.memory import keep_freed_memory

HARDENING_STEPS = {"default": 9000, "tiny": 3000}
ASKED = 2000  # faces for which `large` teaches; each takes most of a second on a CPU


def harden(labelled: list[Sample], held: faces.Faces, args: argparse.Namespace) -> None:
    pictures = faces.load(labelled, 128)
    head, _ = read_head(bundled_file("large"))
    taught = lessons.prepare(pictures, *probing.ask(labelled, args.out, ASKED), head)
    for name, usual in HARDENING_STEPS.items():
        start = Model(bundled_file(name) if args.again else args.out / name)
        steps, saved = args.steps or usual, args.out / f"{name}-hardening.safetensors"
        network = hardening.harden(start.path, pictures, taught, saved, steps)
        total = start.info.training.get("hardening_steps", 0) + steps
        info = replace(start.info, training=start.info.training | {"hardening_steps": total})
        shipping.write_small(args.out / f"{name}-hardened.onnx", network, info, held)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("fairface", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=[*mimicry.RUNS, "harden", "bundle"])
    parser.add_argument("--again", action="store_true", help="harden the installed models further")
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
        if name == "harden":
            harden(samples["labelled"], held, args)
        elif name == "bundle":
            for model in HARDENING_STEPS:
                source, target = args.out / f"{model}-hardened.onnx", args.out / f"{model}.onnx"
                shipping.bundle(source, target, held)
        elif name == "large":
            stacking.fit(samples["labelled"], held, args.out)
        else:
            parser.error(f"there is no step '{name}'")


if __name__ == "__main__":
    main()
