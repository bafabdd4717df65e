"""Turn files, folders and globs into the list of things to read."""

import glob
import os
import re
from collections.abc import Iterable, Iterator

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif",
    ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm",
)  # fmt: skip
VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts",
    ".wmv", ".flv", ".3gp", ".h264", ".mjpeg",
)  # fmt: skip
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
_URL = re.compile(r"(rtsps?|https?)://", re.IGNORECASE)


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def is_camera(source: str) -> bool:
    return source.isascii() and source.isdigit() and not os.path.exists(source)


def is_video(source: str) -> bool:
    return source.lower().endswith(VIDEO_SUFFIXES) or is_url(source) or is_camera(source)


def public_name(source: str) -> str:
    """`source` as it may be shown: a URL loses its login and its query, where passwords go."""
    if "://" not in source:
        return source
    scheme, rest = source.split("://", 1)
    rest = rest.rpartition("@")[2].partition("?")[0]
    return f"{scheme}://" + re.sub(r"(?i)(pass(word)?|pwd|token)=.*", r"\1=…", rest)


def is_system_file(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def walk(folder: PathLike, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> Iterator[str]:
    """The files below `folder` that end in one of `suffixes`, in a fixed order."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        real = os.path.realpath(parent)
        if real in seen:  # a link back to a folder already read
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_system_file(name))
        for name in sorted(names):
            if name.lower().endswith(suffixes) and not is_system_file(name):
                yield os.path.join(parent, name)


def _raise(error: OSError) -> None:
    raise error


def expand(sources: Iterable[PathLike | int], suffixes: tuple[str, ...]) -> list[str]:
    """Every file, camera and URL that `sources` name. One that names nothing is an error."""
    found: list[str] = []
    for source in map(str, sources):
        if os.path.isdir(source):
            matches = list(walk(source, suffixes))
        elif os.path.exists(source) or is_url(source) or is_camera(source):
            matches = [source]
        else:
            matches = []
            for match in sorted(glob.glob(source, recursive=True)):
                if os.path.isdir(match):
                    matches += walk(match, suffixes)
                elif match.lower().endswith(suffixes):
                    matches.append(match)
        if not matches:
            cause = "holds no images" if os.path.isdir(source) else "matches no file"
            raise SoftbioError(f"{public_name(source)} {cause}")
        found += dict.fromkeys(matches)
    return found
