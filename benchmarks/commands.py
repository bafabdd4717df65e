"""Every command on a small input and on a large one: python -m benchmarks.commands DATA

Each is timed through the command line, then as a Python call in a process that is already warm.
The image caches start empty each time.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import softbio
from benchmarks.measuring import SOFTBIO, command, link_folder
from softbio.core.tables import write_csv
from softbio.data.reading import read_dataset

SIZES = (4000, 40_000)
STEPS = 100


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    samples = read_dataset(parser.parse_args().data / "fairface").samples
    assert softbio.train  # imported now, so that the Python column does not count it
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            labels, run = Path(scratch, "labels.csv"), Path(scratch, "run")
            write_csv(labels, ("path", "gender"), ((s.path, s.gender) for s in samples[:size]))
            folder = link_folder(Path(scratch, "faces"), [s.path for s in samples[: size // 10]])
            training = {
                "method": "self-ensemble",
                "labels": 100,
                "steps": STEPS,
                "test_share": 0.02,
            }
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in training.items()]
            for name, arguments, call in calls(labels, run, folder, training, flags):
                os.environ["SOFTBIO_CACHE"] = tempfile.mkdtemp(dir=scratch)
                seconds, memory = command(*SOFTBIO, name, *arguments)
                os.environ["SOFTBIO_CACHE"], began = (
                    tempfile.mkdtemp(dir=scratch),
                    time.perf_counter(),
                )
                call()
                print(
                    f"{name}, {size}: {seconds:.1f} s, {memory:.0f} MB; Python {time.perf_counter() - began:.1f} s",
                    flush=True,
                )


def calls(labels: Path, run: Path, folder: Path, training: dict, flags: list[str]) -> list[tuple]:
    report = run.with_name("report.html")
    return [
        ("predict", [folder], lambda: list(softbio.predict(folder))),
        ("count", [folder], lambda: [window.row() for window in softbio.count(folder)]),
        ("inspect", [labels], lambda: softbio.inspect(labels)),
        (
            "evaluate",
            [labels, "--crops", "--report", report],
            lambda: softbio.evaluate(labels, crops=True, report=report),
        ),
        (
            "train",
            [labels, "--out", run, *flags],
            lambda: softbio.train(labels, out=f"{run}2", **training),
        ),
        ("export", [run], lambda: softbio.export(run)),
    ]


if __name__ == "__main__":
    main()
