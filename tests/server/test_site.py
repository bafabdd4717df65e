import stat
from urllib.parse import unquote, urlsplit

import pytest

from softbio.core.errors import SoftbioError
from softbio.counting.places import Line, Zone
from softbio.server.site import read_site, save_place

SECRET = "p@ss/w#rd:?%41"
FRONT = '[cameras.front]\nsource = "rtsp://viewer:${SECRET}@127.0.0.1/live"\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)

    def from_text(text):
        (tmp_path / "site.toml").write_bytes(text.encode())
        return read_site(tmp_path / "site.toml")

    return from_text


def test_a_whole_site(read, tmp_path):
    (tmp_path / "door.mp4").touch()
    site = read(
        f'\ufefftimezone = "Asia/Kolkata"\r\nmodel = "tiny"\r\n{FRONT}line = [0.5, 0, 0.5, 1]\n'
        '[cameras."bakdør"]\nsource = "door.mp4"\nzone = [[0, 0], [1, 0], [1, 1]]\n'
        "[cameras.usb]\nsource = 0\n"
    )
    front, back, usb = site.cameras
    assert (site.timezone.key, site.model) == ("Asia/Kolkata", "tiny")
    assert site.database.database == str(tmp_path / "totals.db")
    assert urlsplit(front.source).hostname == "127.0.0.1"
    assert unquote(urlsplit(front.source).password) == SECRET
    assert (front.place, back.place) == (Line(0.5, 0, 0.5, 1), Zone(((0, 0), (1, 0), (1, 1))))
    assert (back.name, back.source, usb.source) == ("bakdør", str(tmp_path / "door.mp4"), "0")
    assert "viewer" not in repr(site)


def test_a_database_password_may_hold_anything(read):
    site = read('database = "postgres://box:${SECRET}@127.0.0.1/totals"')
    assert (site.database.password, site.database.host) == (SECRET, "127.0.0.1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('timezone = "Oslo"', 'timezone: Oslo is not known; did you mean "Europe/Oslo"'),
        ('timezone = "../x"', "timezone: ../x is not known; give a region"),
        ("timezone = 1", "timezone must be text"),
        ('time_zone = "UTC"', 'time_zone is not a setting; did you mean "timezone"'),
        ('model = "none.onnx"', "model: there is no"),
        ('model = "large"', "model: 'large' is too slow"),
        ('database = "mysql://box:w0rd@127.0.0.1/totals"', "database: give a file"),
        ('database = "postgresql://box:my@w0rd@127.0.0.1/totals"', "database: give a file"),
        ("[[cameras]]\nsource = 0", r"cameras: .* \[cameras.front\]"),
        ("[cameras.front]", "cameras.front.source is missing"),
        ('[cameras."a\\nb"]\nsource = 0', "cameras: give"),
        ('[cameras.front]\nsource = "rtps://viewer:w0rd@127.0.0.1"', "front.source names no file"),
        ("[cameras.front]\nsource = rtsp://viewer:w0rd@127.0.0.1", "line 2.*quotes"),
        ('[cameras.front]\nsource = "${UNSET}"', "front.source uses .*export UNSET="),
        (FRONT + 'timezone = "UTC"', "front.timezone is not a setting; move it above"),
        (FRONT + "lines = [0, 0, 1, 1]", 'front.lines is not a setting; did you mean "line"'),
        (FRONT + "line = [0, 0, 1]", "front.line: a line is four numbers"),
        (FRONT + "line = [320, 0, 320, 480]", "front.line: .*fraction"),
        (FRONT + "line = [nan, 0, 1, 1]", "front.line: "),
        (FRONT + "zone = [[0, 0], [1, 0], [1]]", "front.zone: a zone is numbers"),
        (FRONT + "line = [0, 0, 1, 1]\nzone = []", "keep one"),
    ],
)
def test_a_mistake_gets_its_key_and_cure(read, text, message):
    with pytest.raises(SoftbioError, match=message) as error:
        read(text)
    assert "w0rd" not in str(error.value) and SECRET not in str(error.value)


def test_saving_a_place_leaves_the_rest(read):
    site = read(f"# the shop\n{FRONT}line = [0, 0, 1, 1]\n\n[cameras.usb]\nsource = 0\n")
    site.path.chmod(0o640)
    for place in (Zone(((0, 0), (1, 0), (0.5, 1))), Line(0.25, 0, 0.25, 1), None):
        save_place(site, "front", place)
        assert [camera.place for camera in read_site(site.path).cameras] == [place, None]
    assert site.path.read_text().startswith(f"# the shop\n{FRONT}")
    assert stat.S_IMODE(site.path.stat().st_mode) == 0o640
