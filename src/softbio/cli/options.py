"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from softbio.runtime.devices import DEVICES

CaFile = Annotated[
    Path | None,
    Option(help="A PEM certificate to trust, for a camera's https:// or rtsps:// address."),
]
Data = Annotated[
    list[Path],
    Argument(help="Class folders, a CSV, or CelebA, UTKFace, FairFace, Adience or IMDB-WIKI."),
]
Model = Annotated[
    str | None,
    Option(
        help="'default', 'tiny', 'large', a run folder, or a file that train or export wrote.",
        show_default="default",
    ),
]
Device = Annotated[str, Option(help=f"Where the model runs: {', '.join(DEVICES)}.")]
MinScore = Annotated[
    float | None,
    Option(
        help="Leave out faces of which the detector is less sure than this, from 0 to 1.",
        show_default="the detector's threshold",
    ),
]
MinFace = Annotated[int, Option(min=0, help="Leave out faces less than this many pixels tall.")]
Crops = Annotated[bool, Option("--crops", help="Each image is already one face or eye region.")]
Output = Annotated[
    Path | None, Option(help="A .csv or .jsonl file.", show_default="CSV on standard output")
]
Detector = Annotated[
    Path | None, Option(help="An ONNX file with YuNet's outputs.", show_default="the bundled one")
]
Threads = Annotated[int | None, Option(min=1, help="How many cores to use.", show_default="all")]
Json = Annotated[bool, Option("--json", help="Print everything, as JSON.")]
