import contextvars
import logging
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pictures import PORTRAIT, TINY, make_set
from PIL import Image
from streams import MediaServer

import softbio


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SOFTBIO_CACHE"] = str(tmp_path_factory.mktemp("cache") / "softbio")


@pytest.fixture(scope="session")
def portrait():
    return np.asarray(Image.open(PORTRAIT))


@pytest.fixture(scope="session")
def predictor():
    return softbio.Predictor()


@pytest.fixture(scope="session")
def fairface():
    if not (folder := os.environ.get("SOFTBIO_TEST_FAIRFACE")):
        pytest.skip("set SOFTBIO_TEST_FAIRFACE to a FairFace folder")
    return Path(folder)


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A label file for 240 synthetic pictures that a tiny network can learn in seconds."""
    return make_set(tmp_path_factory.mktemp("shapes"), 240)


@pytest.fixture(scope="session")
def run(shapes, tmp_path_factory):
    pytest.importorskip("torch")
    out = tmp_path_factory.mktemp("runs") / "shapes"
    return softbio.train(shapes, out=out, task=["gender", "age", "tint"], **TINY | {"steps": 150})


@pytest.fixture
def mediamtx(tmp_path_factory):
    """A function that starts a `streams.MediaServer`, which is stopped after the test."""
    servers = []

    def start(**settings):
        servers.append(MediaServer(tmp_path_factory.mktemp("mediamtx"), **settings))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process."""
    from softbio.cli import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["softbio", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            contextvars.copy_context().run(main)
        printed = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=printed.out, err=printed.err)

    log = logging.getLogger("softbio")
    handlers, level, on_sigterm = list(log.handlers), log.level, signal.getsignal(signal.SIGTERM)
    yield call
    log.handlers, log.propagate = handlers, True
    log.setLevel(level)
    signal.signal(signal.SIGTERM, on_sigterm)
