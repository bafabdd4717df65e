"""The site file: which cameras there are, where they count, and where the totals go."""

import difflib
import os
import re
import shutil
import tomllib
import zoneinfo
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa
import tomlkit
import tzlocal

from softbio.core.errors import SoftbioError
from softbio.core.files import atomic
from softbio.counting.places import Line, Place, choose_place
from softbio.media.sources import is_camera, is_url
from softbio.runtime.names import BUNDLED, LARGE

_SITE_KEYS = ("database", "timezone", "model", "detector", "device", "cameras")
_CAMERA_KEYS = ("source", "line", "zone", "ca_file")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LONGEST_NAME = 100
_SOURCES = "an rtsp:// or http:// address in quotes, a camera's index such as 0, or a video file"


@dataclass(frozen=True)
class CameraSettings:
    """One `[cameras.NAME]` table. `source` may hold a login, so it is never shown."""

    name: str
    source: str = field(repr=False)
    place: Place | None = None
    ca_file: Path | None = None


@dataclass(frozen=True)
class Site:
    """A checked site file, with its variables filled in and its paths made absolute."""

    path: Path
    database: sa.URL = field(repr=False)
    timezone: zoneinfo.ZoneInfo
    model: str | Path | None
    detector: Path | None
    device: str
    cameras: tuple[CameraSettings, ...]


def read_site(path: Path) -> Site:
    """Read a site file. A mistake raises SoftbioError with the key and the cure, never a login."""
    try:
        return _site(path.resolve(), tomllib.loads(path.read_text("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise SoftbioError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise SoftbioError(
            f'{path} is not valid TOML: {error}; put text in "straight quotes", '
            "or in 'single' ones if it has a backslash, and give each key once"
        ) from error
    except SoftbioError as error:
        raise SoftbioError(f"{path}: {error}") from error


def parse_place(settings: dict[str, Any], prefix: str = "") -> Place | None:
    """The `line` or `zone` among a camera's settings. `prefix` goes before a key in an error."""
    line, zone = settings.get("line"), settings.get("zone")
    if line is not None and zone is not None:
        raise SoftbioError(f"{prefix}line and {prefix}zone are both set; keep one of them")
    try:
        return choose_place(line, zone)
    except SoftbioError as error:
        raise SoftbioError(f"{prefix}{'zone' if line is None else 'line'}: {error}") from error


def place_settings(place: Place | None) -> dict[str, Any]:
    """The reverse of `parse_place`."""
    if isinstance(place, Line):
        return {"line": [place.x1, place.y1, place.x2, place.y2]}
    return {"zone": [list(point) for point in place.points]} if place else {}


def save_place(site: Site, camera: str, place: Place | None) -> None:
    """Write a camera's line or zone into the site file, and leave the rest of it as it is."""
    settings = place_settings(place)
    try:
        document: Any = tomlkit.parse(site.path.read_text("utf-8-sig"))
        table = document["cameras"][camera]
        for key in {"line", "zone"} - settings.keys():
            table.pop(key, None)
        table.update(settings)
    except (KeyError, TypeError, ValueError) as error:
        raise SoftbioError(
            f"{site.path.name} was edited and no longer has this camera; mend it, and restart"
        ) from error
    with atomic(site.path) as partial:
        partial.touch(0o600)  # the file may hold a login
        partial.write_text(tomlkit.dumps(document), "utf-8")
        shutil.copymode(site.path, partial)


def _site(path: Path, settings: dict[str, Any]) -> Site:
    _check_keys(settings, _SITE_KEYS)
    folder = path.parent
    cameras = settings.get("cameras", {})
    if not isinstance(cameras, dict) or not all(isinstance(c, dict) for c in cameras.values()):
        raise SoftbioError("cameras: give each its own named table, such as [cameras.front]")
    model = _text(settings, "model")
    if model == LARGE and not (folder / LARGE).exists():
        raise SoftbioError(f"model: '{LARGE}' is too slow for live cameras; use 'default'")
    return Site(
        path=path,
        database=_database(_text(settings, "database") or "totals.db", folder),
        timezone=_timezone(_text(settings, "timezone")),
        model=model if model in BUNDLED else _file(settings, "model", folder),
        detector=_file(settings, "detector", folder),
        device=_text(settings, "device") or "auto",
        cameras=tuple(_camera(name, table, folder) for name, table in cameras.items()),
    )


def _camera(name: str, settings: dict[str, Any], folder: Path) -> CameraSettings:
    if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise SoftbioError(f"cameras: give {name!r} a name of 1 to {_LONGEST_NAME} visible letters")
    prefix = f"cameras.{name}."
    _check_keys(settings, _CAMERA_KEYS, prefix)
    if type(settings.get("source")) is int:
        settings = settings | {"source": str(settings["source"])}
    source = _text(settings, "source", prefix)
    if not source:
        raise SoftbioError(f"{prefix}source is missing; give {_SOURCES}")
    if not is_url(source) and not is_camera(source):
        source = str(folder / os.path.expanduser(source))
        if not os.path.isfile(source):  # not repeated: it may be a mistyped address with a login
            raise SoftbioError(f"{prefix}source names no file in {folder}; give {_SOURCES}")
    ca_file = _file(settings, "ca_file", folder, prefix)
    return CameraSettings(name, source, parse_place(settings, prefix), ca_file)


def _check_keys(settings: dict[str, Any], known: tuple[str, ...], prefix: str = "") -> None:
    for key in settings:
        if key in known:
            continue
        if key in _SITE_KEYS:
            cure = "move it above the first [cameras.NAME]"
        elif key in _CAMERA_KEYS:
            cure = "move it below a [cameras.NAME]"
        else:
            cure = _suggestion(key, known) or f"the keys here are {', '.join(known)}"
        raise SoftbioError(f"{prefix}{key} is not a setting; {cure}")


def _suggestion(word: str, choices: Iterable[str]) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), by_lower_case, 1, 0.75)
    matches += [choice for choice in by_lower_case if choice.endswith(f"/{word.lower()}")]
    return f'did you mean "{by_lower_case[matches[-1]]}"?' if matches else None


def _text(settings: dict[str, Any], key: str, prefix: str = "") -> str | None:
    """A text setting, with each `${NAME}` taken from the environment."""
    if key not in settings:
        return None
    if not isinstance(text := settings[key], str):
        raise SoftbioError(f"{prefix}{key} must be text; put it in quotes")

    def fill(match: re.Match[str]) -> str:
        if (value := os.environ.get(match[1])) is None:
            raise SoftbioError(
                f"{prefix}{key} uses {match[0]}, which is not set; first run: export {match[1]}=..."
            )
        before, after = text[: match.start()], text[match.end() :]
        is_login = "://" in before and ("@" in after or "?" in before)
        return quote(value, safe="") if is_login else value  # a password may hold @, / or #

    return _VARIABLE.sub(fill, text).strip()


def _file(settings: dict[str, Any], key: str, folder: Path, prefix: str = "") -> Path | None:
    if not (text := _text(settings, key, prefix)):
        return None
    path = folder / os.path.expanduser(text)
    if not path.exists():
        raise SoftbioError(f"{prefix}{key}: there is no {path}; paths start at the site file")
    return path


def _timezone(name: str | None) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name or tzlocal.get_localzone_name() or "UTC")
    except (KeyError, ValueError, OSError) as error:
        cure = _suggestion(name or "", zoneinfo.available_timezones())
        raise SoftbioError(
            f"timezone: {name or 'that of this machine'} is not known; "
            + (cure or 'give a region and city, such as "Europe/Oslo"')
        ) from error


def _database(text: str, folder: Path) -> sa.URL:
    if not re.search("://|@|=", text):
        return sa.URL.create("sqlite", database=str(folder / os.path.expanduser(text)))
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:
        url = None
    # An @ in the host is the tail of a password, which the driver's errors would repeat.
    if url and url.get_backend_name() in ("postgres", "postgresql") and "@" not in (url.host or ""):
        return url.set(drivername="postgresql+psycopg")
    raise SoftbioError(
        'database: give a file such as "totals.db", or "postgresql://USER:${PASSWORD}@HOST/NAME" '
        "with the password in that variable"
    )
