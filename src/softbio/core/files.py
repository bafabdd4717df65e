"""Where softbio keeps files, and how it writes them without losing what was there."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from softbio.core.errors import SoftbioError

PathLike = str | os.PathLike[str]
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def check_suffix(path: PathLike | None, *suffixes: str) -> None:
    """Called before the work, so that a mistyped name neither wastes it nor replaces an input."""
    if path and Path(path).suffix.lower() not in suffixes:
        raise SoftbioError(f"{path} must end in {' or '.join(suffixes)}")


def cache_folder(name: str) -> Path:
    """A folder in the user's cache. It holds decoded faces, so only its owner may enter it."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = Path(os.environ.get("SOFTBIO_CACHE") or home / "softbio")
    for folder in (root, root / name):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root / name


@contextmanager
def blaming(path: PathLike, instead_of: PathLike | None = None) -> Iterator[None]:
    """Name `path` in an OSError that names no file, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        if error.filename and str(error.filename) != str(instead_of):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces `path` only once it has been written in full."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".partial-{uuid.uuid4().hex[:8]}{target.suffix}")
    try:
        with blaming(target, instead_of=partial):
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: PathLike, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")
