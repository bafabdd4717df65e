"""A real server and a real browser for the tests, on loopback."""

import contextlib
import shutil
import threading
import time

import pytest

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
