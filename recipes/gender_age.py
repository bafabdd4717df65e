"""Train the bundled gender and age models: python -m recipes.gender_age FAIRFACE OUT [NAME ...]

SigLIP 2 is fine-tuned on FairFace's training part and then teaches both small models. All three
runs share one seed, so none learns from the 2,000 training faces that calibrate them. The last
step's weights are kept: no checkpoint is chosen.
"""

import argparse
from pathlib import Path
from typing import Any

import softbio

SMALL = "mobilenetv4_conv_small.e2400_r224_in1k"
STUDENT = {"method": "mimic", "augment": "wild", "batch": 1024}
RUNS: dict[str, dict[str, Any]] = {
    "teacher": {
        "method": "supervised",
        "backbone": "siglip",
        "size": 128,
        "augment": "light",
        "batch": 128,
        "steps": 1200,
        "rate": 4e-5,
    },
    "default": STUDENT | {"backbone": f"{SMALL}:18", "size": 96, "steps": 4000, "rate": 5e-3},
    "tiny": STUDENT | {"backbone": f"{SMALL}:12", "size": 48, "steps": 2400, "rate": 8e-3},
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("fairface", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=list(RUNS))
    parser.add_argument("--steps", type=int, help="for a trial")
    args = parser.parse_intermixed_args()
    for name in args.names:
        options = RUNS[name] | ({} if name == "teacher" else {"teacher": args.out / "teacher"})
        options |= {"steps": args.steps or options["steps"], "align": False}
        softbio.train(args.fairface, out=args.out / name, resume=True, **options)


if __name__ == "__main__":
    main()
