"""The examples in the README and the manual run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from pictures import PORTRAIT, TINY, make_set

import softbio

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """The files that the examples name. Only the size of the training is changed."""
    monkeypatch.chdir(tmp_path)
    for folder in ("holiday", "camera"):
        (tmp_path / folder).mkdir()
    for name in ("group.jpg", "holiday/one.jpg"):
        shutil.copy(PORTRAIT, name)
    shutil.copy(make_set(tmp_path, 60), "test.csv")
    make_set(tmp_path / "camera", 80)
    train = softbio.train
    monkeypatch.setitem(
        vars(softbio), "train", lambda *a, **k: train(*a, **k | TINY | {"steps": 3})
    )


def test_readme_commands(desk, cli):
    lines = [line for block in blocks(PAGES[0], "sh") for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("softbio ")
    ]
    assert len(commands) >= 5
    assert [cli(*command).code for command in commands] == [0] * len(commands)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.name
)
def test_python_examples(desk, page, capsys):
    for block in blocks(page, "python"):
        exec(block, {})
    assert "male" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
