"""Time a whole command."""

import subprocess
import sys
import time
from pathlib import Path

SOFTBIO = (sys.executable, "-m", "softbio")
# A process inherits its parent's peak memory, so a small one starts the command and reports.
_PARENT = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def command(*arguments: str | Path | int) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", _PARENT, *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - began, int(done.stdout) / 1024


def link_folder(folder: Path, files: list[str] | list[Path]) -> Path:
    folder.mkdir(parents=True)
    for number, file in enumerate(files):
        (folder / f"{number}.jpg").symlink_to(Path(file).absolute())
    return folder
