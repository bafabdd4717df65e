"""The first step: SigLIP 2 is fine-tuned on FairFace's training part, and the small models mimic it.

It takes minutes on a GPU and days without. The runs share one seed, so none learns from the 2,000
faces that calibrate them.
"""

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


def train(name: str, fairface: Path, out: Path, steps: int | None) -> Path:
    """The run folder of one of `RUNS`."""
    options = RUNS[name] | ({} if name == "teacher" else {"teacher": out / "teacher"})
    options |= {"steps": steps or options["steps"], "align": False}
    return softbio.train(fairface, out=out / name, resume=True, **options)
