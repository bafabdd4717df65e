"""Turn files, folders and globs into the list of things to read."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.media.addresses import is_url as is_url
from softbio.media.addresses import looks_like_address
from softbio.media.addresses import public_name as public_name

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".heic", ".heif", ".hif", ".avif",
    ".tif", ".tiff", ".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".pnm",
)  # fmt: skip
VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".qt", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".m2v", ".vob", ".ts",
    ".mts", ".m2ts", ".mxf", ".wmv", ".asf", ".flv", ".f4v", ".3gp", ".3g2", ".ogv", ".dv", ".dav",
    ".y4m", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg",
)  # fmt: skip
_SYSTEM_NAMES = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini"}
log = logging.getLogger(__name__)


def is_camera(source: str) -> bool:
    return source.isascii() and source.isdigit() and not os.path.exists(source)


def is_video(source: str) -> bool:
    return source.lower().endswith(VIDEO_SUFFIXES) or is_url(source) or is_camera(source)


def is_system_file(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_NAMES


def walk(
    folder: PathLike,
    suffixes: tuple[str, ...] = IMAGE_SUFFIXES,
    left_out: Counter[str] | None = None,
) -> Iterator[str]:
    """The files below `folder` that end in one of `suffixes`, in a fixed order.

    The others, but for system files, are counted by suffix in `left_out`.
    """
    for parent, names in _folders(folder):
        for name in names:
            if name.lower().endswith(suffixes):
                yield os.path.join(parent, name)
            elif left_out is not None:
                left_out[os.path.splitext(name)[1].lower() or "no suffix"] += 1


def expand(sources: Iterable[PathLike | int], suffixes: tuple[str, ...]) -> list[str]:
    """Every file, camera and URL that `sources` name. One that names nothing is an error."""
    names: list[str] = []
    for source in map(str, sources):
        left_out: Counter[str] = Counter()
        matches = dict.fromkeys(_matches(source, suffixes, left_out))
        if left_out:
            kinds = ", ".join(f"{suffix}: {count}" for suffix, count in left_out.most_common(5))
            files = "1 file" if left_out.total() == 1 else f"{left_out.total()} files"
            log.warning("%s: left out %s of a kind that is not read (%s)", source, files, kinds)
        if not matches:
            raise SoftbioError(f"{public_name(source)} {_why_nothing(source)}")
        names += matches
    return names


def _matches(source: str, suffixes: tuple[str, ...], left_out: Counter[str]) -> Iterator[str]:
    if os.path.isdir(source):
        yield from walk(source, suffixes, left_out)
    elif os.path.exists(source) or is_url(source) or is_camera(source):
        yield source
    else:
        routes: dict[tuple[str, str], str] = {}  # links may give several routes to one match
        for match in sorted(_glob(source)):
            folder, name = os.path.split(match)
            routes.setdefault((os.path.realpath(folder), name), match)
        for match in routes.values():
            if os.path.isdir(match):
                yield from walk(match, suffixes, left_out)
            elif match.lower().endswith(suffixes):
                yield match


def _why_nothing(source: str) -> str:
    if os.path.isdir(source):
        return "holds no images"
    if looks_like_address(source):
        return "matches no file; an address must start with rtsp://, rtsps://, http:// or https://"
    return "matches no file"


def _glob(pattern: str) -> Iterator[str]:
    """As `glob.glob`, whose own `**` goes round and round a link to a folder above it."""
    parts = PurePath(pattern).parts
    if "**" not in parts:
        yield from glob.glob(pattern)
        return
    place = parts.index("**")
    before, after = parts[:place], parts[place + 1 :]
    for top in glob.glob(os.path.join(*before, "")) if before else [os.curdir]:
        if not after:
            yield top
            continue
        for folder, _ in _folders(top):
            yield from _glob(os.path.join(glob.escape(folder), *after))


def _folders(top: PathLike) -> Iterator[tuple[str, list[str]]]:
    """Each folder at or below `top` once, with its files' names, but no system folder or file."""
    visited = set()
    for parent, folders, names in os.walk(top, followlinks=True, onerror=_raise):
        real = os.path.realpath(parent)
        if real in visited:  # a link back to a folder already read
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_system_file(name))
        yield parent, sorted(name for name in names if not is_system_file(name))


def _raise(error: OSError) -> None:
    raise error
