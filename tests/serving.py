"""A real web server, browser and database for the tests, on loopback."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
import time
import uuid
from pathlib import Path

import pytest
from streams import free_port

from softbio.server import web


def wait_for(condition, seconds=90):
    """The first true answer of `condition`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return answer


@contextlib.contextmanager
def served(app):
    """Run `app` on a thread, and give its address."""
    server = web.make_server(app)
    with web.listen(app, "127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        address = web.address_of(listener)
        thread.start()
        try:
            assert wait_for(lambda: server.started or not thread.is_alive()) and server.started
            yield address
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def chromium():
    """Headless Chromium, driven by Playwright."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield browser
        browser.close()


class Postgres:
    """A PostgreSQL server of its own, which can be stopped and started."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"postgresql://tester:a-secret-word@127.0.0.1:{self.port}"
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--username=tester", "--auth=trust", "--no-sync", "--encoding=UTF8")

    def _run(self, program, *arguments):
        command = [program, "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        self._run("pg_ctl", "start", "-l", self.folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "fast")

    def new_database(self):
        """The address of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        subprocess.run(["createdb", f"--maintenance-db={self.url}/postgres", name], check=True)
        return f"{self.url}/{name}"


@contextlib.contextmanager
def postgres():
    """A running `Postgres`."""
    pytest.importorskip("psycopg")
    if not shutil.which("initdb"):
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are closed to other users
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
