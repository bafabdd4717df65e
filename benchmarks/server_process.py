"""Start a server as its own process, as a user would."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

import httpx
from measuring import SOFTBIO


@contextlib.contextmanager
def server(*command: str | Path) -> Iterator[tuple[subprocess.Popen, httpx.Client]]:
    """Run a command that prints its address, and give it with a client. It ends by SIGTERM."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            address = process.stdout.readline().split()[1]
            with httpx.Client(base_url=address, timeout=120) as client:
                client.get("/healthz").raise_for_status()
                yield process, client
        finally:
            process.terminate()


def serve(*site: Path) -> contextlib.AbstractContextManager[tuple[subprocess.Popen, httpx.Client]]:
    """`softbio serve` on any free port."""
    return server(*SOFTBIO, "serve", *site, "--port=0")
