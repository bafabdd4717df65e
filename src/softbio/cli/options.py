"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    list[Path],
    Argument(help="Class folders, a CSV, or CelebA, UTKFace, FairFace, Adience or IMDB-WIKI."),
]
Model = Annotated[str | None, Option(help="An ONNX file, a run folder, 'default' or 'tiny'.")]
Crops = Annotated[bool, Option("--crops", help="Each image is already one face or eye region.")]
Output = Annotated[Path | None, Option(help="A .csv or .jsonl file, in place of standard output.")]
Detector = Annotated[
    Path | None, Option(help="A YuNet ONNX file, in place of the bundled detector.")
]
Threads = Annotated[int | None, Option(min=1, help="How many cores to use; all by default.")]
Json = Annotated[bool, Option("--json", help="Print everything, as JSON.")]
