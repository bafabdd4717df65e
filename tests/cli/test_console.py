import logging
import os
import subprocess
import sys
from types import SimpleNamespace

from pictures import save_noise, table

import softbio
from softbio.cli import console


def test_version(cli):
    done = cli("--version")
    assert (done.code, done.out) == (0, f"softbio {softbio.__version__}\n")


def test_help(cli):
    done = cli("predict", "--help")
    assert (done.code, "annotate" in done.out) == (0, True)


def test_redirected_output_is_utf8_in_any_code_page(tmp_path):
    photo, bad = save_noise(tmp_path / "写真.png", 0), tmp_path / "фото.png"
    bad.touch()
    done = subprocess.run(
        [sys.executable, "-m", "softbio", "predict", photo, bad],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert table(done.stdout.decode())[0]["source"] == str(photo)
    assert str(bad) in done.stderr.decode()


def logged_progress(monkeypatch, caplog, seconds, total):
    """The lines for work that takes a second for each item."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock.now))
    caplog.clear()
    with caplog.at_level(logging.INFO, "softbio"):
        for _ in console.log_progress(range(seconds), "Training", total):
            clock.now += 1
    return caplog.messages


def test_a_log_gets_progress_at_a_readable_pace(monkeypatch, caplog):
    assert logged_progress(monkeypatch, caplog, 5, 5) == []
    lines = logged_progress(monkeypatch, caplog, 1200, 1200)
    assert lines[0] == "Training: 10 of 1,200, about 20 min left"
    assert 20 <= len(lines) <= 40
    assert len(logged_progress(monkeypatch, caplog, 86_400, None)) < 100


def test_a_redirected_command_reports_progress(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(console, "_FIRST_LINE", 0)
    done = cli("predict", *(save_noise(tmp_path / f"{n}.png", n) for n in range(3)))
    assert "1 of 3" in done.err
