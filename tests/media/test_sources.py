import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import noise, save_noise, table

from softbio.media.sources import IMAGE_SUFFIXES, expand, public_name

# No other part of the addresses below holds Z or 9, so any piece of a secret shows.
SECRETS = st.lists(st.sampled_from([*"ZZ99@:/?#&=;%. _\n", "://"]), max_size=8).map(
    lambda middle: "Z" + "".join(middle) + "Z"
)
SCHEMES = st.sampled_from(["rtsp://", "HTTPS://", "rtmp://", "rtsp:/", ""])
HOSTS = st.sampled_from(["cam", "cam.local:554", "10.0.0.2", "[::1]:80"])
SETTINGS = st.sampled_from(
    [
        "?key=",
        "/x?user=a@b.c&key=",
        "/x?user=a&pass=",
        "/user=a_password=",
        "/channel=1&pwd=",
        "/x;t=",
        "?p=",
    ]
)


@settings(max_examples=500, deadline=None, derandomize=True)
@given(SCHEMES, st.sampled_from(["admin", "me@example.org", ""]), SECRETS, HOSTS)
def test_no_piece_of_a_login_is_shown(scheme, user, secret, host):
    assert not set("Z9") & set(public_name(f"{scheme}{user}:{secret}@{host}/live"))


@settings(max_examples=500, deadline=None, derandomize=True)
@given(SCHEMES, st.just("") | SECRETS.map("admin:{}@".format), HOSTS, SETTINGS, SECRETS)
def test_no_piece_of_a_setting_is_shown(scheme, login, host, setting, secret):
    assert not set("Z9") & set(public_name(f"{scheme}{login}{host}{setting}{secret}"))


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://cam.local:554/live/1", "rtsp://cam.local:554/live/1"),
        ("rtsp://u:p@ss/w0rd@host/a", "rtsp://host/a"),
        ("rtsp://u:ab/c=?d@host/a", "rtsp://host/a"),
        ("http://cam/x?user=a@b.c&key=K", "http://cam/x"),
        ("http://u:p@cam:81/x?user=a&pass=P@ss", "http://cam:81/x"),
        ("rtsp://host/user=a&password=w0rd", "rtsp://host/user=…"),
        ("rtsp://host/channel=2", "rtsp://host/channel=2"),
        ("admin:w0rd@10.0.0.2/live", "10.0.0.2/live"),
        ("cam.local/live?w0rd", "cam.local/live"),
        ("photos/icon@2x.png", "photos/icon@2x.png"),
        (r"C:\photos\icon@2x.png", r"C:\photos\icon@2x.png"),
    ],
)
def test_what_is_harmless_is_shown(address, shown):
    assert public_name(address) == shown


@pytest.mark.parametrize("command", ["predict", "count"])
def test_an_address_without_its_scheme(cli, command):
    done = cli(command, "admin:s3cret@127.0.0.1/live")
    assert (done.code, "s3cret" in done.out + done.err) == (2, False)
    assert "must start with rtsp://" in done.err


def test_a_folder_says_what_it_left_out(cli, tmp_path):
    for name, format in (("a.mpo", "JPEG"), ("b.pnm", "PPM"), ("c.HIF", "JPEG")):
        noise(0).save(tmp_path / name, format)
    for name in ("d.cr2", "e.CR2", "notes", "Thumbs.db", ".DS_Store"):
        (tmp_path / name).touch()
    done = cli("predict", tmp_path)
    assert (done.code, len(table(done.out))) == (0, 3)
    assert "left out 3 files of a kind that is not read (.cr2: 2, no suffix: 1)" in done.err


@pytest.mark.parametrize("pattern", ["**/*.png", "**", "./**/**/?.png", "{}/**/*.png"])
def test_a_glob_does_not_follow_a_loop(tmp_path, monkeypatch, pattern):
    photos = [save_noise(tmp_path / name, 0) for name in ("1.png", "a/2.png", "a/[b]/3.png")]
    (tmp_path / "a/up").symlink_to(tmp_path)
    monkeypatch.chdir(tmp_path)
    matches = expand([pattern.format(tmp_path)], IMAGE_SUFFIXES)
    assert sorted(map(os.path.abspath, matches)) == sorted(map(str, photos))
