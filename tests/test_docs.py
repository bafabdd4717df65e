"""The examples in the README and the manual run as written, and give what the pages show."""

import itertools
import re
import runpy
import shlex
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
import typer
from pictures import TINY, make_set, table, write_video
from PIL import Image

import softbio
from softbio.cli import app
from softbio.faces.demo import SAMPLE_PICTURE

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These never end, reach beyond this machine, or need a download. Their arguments are still checked.
NOT_RUN = re.compile(
    r"^softbio (serve|label|reproduce)\b|://|^softbio (predict|count) \d\b"
    r"|--model large|--format litert|(?i:celeba|fairface|utkface|adience|imdb|visob)"
)
GENDER = r"\b(?:female|male|unsure)\b"
NUMBER = r"-?\d+(?:\.\d+)?"


def blocks(page):
    """Each fenced block's language and text, and the output that the page shows right after it."""
    fence = r"^ *```(\w+)\n(.*?)^ *```\n(?:\s*```text\n(.*?)^ *```\n)?"
    matches = re.findall(fence, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, *map(textwrap.dedent, texts)) for language, *texts in matches]


def commands(script):
    lines = re.split(r"\n|&&", script.replace("\\\n", " "))
    return [
        shlex.split(line, comments=True) for line in lines if line.strip().startswith("softbio ")
    ]


def shape(text):
    """Each line, with what depends on the pictures and the models left out."""
    return {re.sub(NUMBER, "N", re.sub(GENDER, "G", line)) for line in text.splitlines()}


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    """The files that the examples name."""
    desk = tmp_path_factory.mktemp("desk")
    for folder in ("holiday", "camera", "recordings", "faces/female", "faces/male"):
        (desk / folder).mkdir(parents=True)
    for name in ("group.jpg", "holiday/one.jpg"):
        shutil.copy(SAMPLE_PICTURE, desk / name)

    header, *lines = make_set(desk, 160).read_text().splitlines()
    lines = [f"{line},{'yes' if line.endswith('red') else 'no'}" for line in lines]
    for name, part in (("labels.csv", lines[:120]), ("test.csv", lines[120:])):
        (desk / name).write_text("\n".join([f"{header},glasses", *part, ""]))
    for row in table((desk / "labels.csv").read_text()):
        shutil.copy(desk / row["path"], desk / "faces" / row["gender"])
    make_set(desk / "camera", 240).unlink()
    for number in range(160):
        (desk / f"camera/{number}.png").unlink()

    walker = Image.open(SAMPLE_PICTURE).crop((0, 0, 240, 320)).resize((120, 160))
    frames = [Image.new("RGB", (480, 270), walker.getpixel((0, 0))) for _ in range(30)]
    for number, frame in enumerate(frames):
        frame.paste(walker, (12 * number, 50))
    write_video(desk / "door.mp4", [np.asarray(frame) for frame in frames])
    shutil.copy(desk / "door.mp4", desk / "recordings")

    softbio.train(
        desk / "labels.csv",
        unlabeled=desk / "camera",
        out=desk / "runs/mine",
        task="gender",
        **TINY | {"steps": 80},
    )
    return desk


@pytest.fixture
def desk(furnished, page, tmp_path, monkeypatch, cli):
    """A copy for one page. Only the size and the method of a training are changed."""
    shutil.copytree(furnished, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    if re.search(r"""out[ =]"?runs/mine\b""", text):
        shutil.rmtree("runs/mine")
    if "chart" in text and not re.search(r"(?m)^ *softbio count [^:\n]* --output totals.csv", text):
        assert cli("count", "door.mp4", "--output", "totals.csv").code == 0

    def small_training(*data, train=softbio.train, **options):
        changed = TINY | {"steps": 80, "hyperparameters": None, "init": None, "teacher": None}
        return train(*data, **options | changed)

    monkeypatch.setitem(vars(softbio), "train", small_training)


def check_command(words, cli):
    group = typer.main.get_command(app)
    if words[1] in group.commands and "--help" not in words:
        group.commands[words[1]].make_context(words[1], words[2:])
    if NOT_RUN.search(" ".join(words)):
        return
    done = cli(*words[1:])
    assert done.code == 0, f"{shlex.join(words)}: {done.err}"
    for flag, value in itertools.pairwise(words):
        if flag in ("--output", "--out", "--report", "--plot", "--chart", "--annotate"):
            assert Path(value).stat().st_size, shlex.join(words)


def check_python(code, shown, namespace, capsys):
    compiled = compile(code, "example", "exec")
    if NOT_RUN.search(code):
        return
    capsys.readouterr()
    exec(compiled, namespace)
    printed = capsys.readouterr().out
    if shown:
        assert shape(shown) <= shape(printed)
    if "print(" in code:
        assert re.search(NUMBER, printed), code
        assert not re.search(r"\bnan\b", printed), code
    if re.search(r"print\(.*\.gender\b", code):
        assert re.search(GENDER, printed), code


def has_examples(page):
    return any(language == "python" or commands(text) for language, text, _ in blocks(page))


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda page: page.name)
def test_examples(desk, page, cli, capsys):
    namespace = {}
    for language, text, shown in blocks(page):
        if language == "python":
            check_python(text, shown, namespace, capsys)
        for words in commands(text) if language == "sh" else ():
            check_command(words, cli)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_the_python_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/build_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["build"](), "run docs/build_reference.py"
