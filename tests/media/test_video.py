import errno
import struct
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from pictures import noise, table, write_video

from softbio import UnreadableError
from softbio.media.clocks import LiveClock
from softbio.media.frames import Frame
from softbio.media.video import Video
from softbio.media.video_writer import VideoWriter

PICTURE = cv2.GaussianBlur(np.asarray(noise(0, (192, 128))), None, 4)


def frames_of(path):
    return list(Video(str(path)))


def times_of(path):
    return [frame.time for frame in frames_of(path)]


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


def with_display_matrix(path, xx, xy, yx, yy):
    """Rewrite the matrix in an MP4's track header."""
    data = bytearray(path.read_bytes())
    matrix = [value << 16 for value in (xx, xy, 0, yx, yy)]
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, *matrix)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(
    ("store", "matrix"),
    [
        (np.rot90, (0, 1, -1, 0)),
        (lambda pixels: np.rot90(pixels, 2), (-1, 0, 0, -1)),
        (lambda pixels: np.rot90(pixels, 3), (0, -1, 1, 0)),
        (np.fliplr, (-1, 0, 0, 1)),
        (np.flipud, (1, 0, 0, -1)),
        (lambda pixels: pixels.swapaxes(0, 1), (0, 1, 1, 0)),
    ],
)
def test_turned_and_mirrored_video_is_upright(tmp_path, store, matrix):
    path = with_display_matrix(write_video(tmp_path / "a.mp4", [store(PICTURE)] * 2), *matrix)
    assert_shows_the_picture(frames_of(path)[1])


def assert_shows_the_picture(frame):
    assert frame.size == (128, 192)
    assert difference(frame.image, PICTURE) < 4
    for size in ((75, 51), (48, 32)):
        small = cv2.resize(PICTURE, size, interpolation=cv2.INTER_AREA)
        assert difference(frame.scaled(*size[::-1]), small) < 12  # colour is at half size
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    assert np.corrcoef(frame.luma(48).ravel(), grey.ravel())[0, 1] > 0.99


@pytest.mark.parametrize(("size", "aspect"), [((96, 128), 2), ((192, 64), Fraction(1, 2))])
def test_pixels_become_square(tmp_path, size, aspect):
    stored = cv2.resize(PICTURE, size)
    path = write_video(
        tmp_path / "a.mp4", [stored], codec={"sample_aspect_ratio": Fraction(aspect)}
    )
    assert_shows_the_picture(frames_of(path)[0])


@pytest.mark.parametrize("pixel_format", ["yuvj420p", "yuv444p", "yuv420p10le"])
def test_pixel_formats(tmp_path, pixel_format):
    path = write_video(tmp_path / "a.mkv", [PICTURE], codec={"pix_fmt": pixel_format})
    assert_shows_the_picture(frames_of(path)[0])


def test_a_frame_from_an_array():
    assert_shows_the_picture(Frame.from_array(PICTURE[..., ::-1], 0, bgr=True))


@pytest.mark.parametrize("name", ["uneven.mkv", "uneven.mp4"])
@pytest.mark.parametrize("start", [0, 20])
def test_uneven_times_are_kept_from_any_start(tmp_path, name, start):
    times = np.array([0, 0.05, 0.5, 0.55, 2])
    path = write_video(tmp_path / name, [PICTURE] * 5, list(start + times))
    assert times_of(path) == pytest.approx(times)


@pytest.mark.parametrize(
    ("rate", "b_frames", "kept"), [(25, 2, range(30, 50)), (10, 2, [100]), (25, 8, range(75, 100))]
)
def test_frames_are_skipped_only_where_enough_remain(tmp_path, rate, b_frames, kept):
    x264 = {"g": "100", "x264-params": f"bframes={b_frames}:b-pyramid=none"}
    path = write_video(tmp_path / "a.mp4", [PICTURE] * 100, list(np.arange(100) / rate), x264=x264)
    frames = list(Video(str(path), every_frame=False))
    assert len(frames) in kept and len(frames_of(path)) == 100
    assert frames[-1].time == pytest.approx(99 / rate)
    assert not any(frame.after_gap for frame in frames[1:])


def test_a_held_last_frame_is_no_cut(tmp_path):
    path = write_video(tmp_path / "held.mp4", [PICTURE] * 5, hold=8)
    with av.open(str(path)) as container:
        assert container.duration > 8 * av.time_base
    assert len(frames_of(path)) == 5


@pytest.mark.parametrize("start", [0, 40, 36_000])
def test_joined_recordings_run_on(tmp_path, start):
    parts = [
        write_video(tmp_path / "part.ts", [PICTURE] * 20, list(first + np.arange(20) / 10))
        .read_bytes()
        for first in (100, start)
    ]  # fmt: skip
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    frames = frames_of(tmp_path / "joined.ts")
    assert [frame.time for frame in frames] == pytest.approx(np.arange(40) / 10)
    assert [n for n, frame in enumerate(frames) if frame.after_gap] == [0, 20]


@pytest.mark.parametrize(
    ("times", "gaps"), [([0, 0.1, 0.2, 600, 600.1], [0, 3]), ([0, 60, 120, 180, 240], [0])]
)
def test_a_pause_in_recording_is_a_gap_but_a_time_lapse_has_none(tmp_path, times, gaps):
    frames = frames_of(write_video(tmp_path / "a.mp4", [PICTURE] * 5, times))
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert [n for n, frame in enumerate(frames) if frame.after_gap] == gaps


@pytest.mark.parametrize(
    ("tag", "start"),
    [("2024-05-06T07:08:09Z", datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)), ("1970-01-02", None)],
)
def test_a_files_recording_time(tmp_path, tag, start):
    path = write_video(tmp_path / "a.mp4", [PICTURE] * 3, tags={"creation_time": tag})
    assert frames_of(path)[2].clock == (start and start + timedelta(seconds=0.2))


@pytest.mark.parametrize("name", ["cut.mkv", "cut.mp4", "cut.avi"])
def test_a_cut_off_file_gives_what_it_has(tmp_path, name):
    options = {"movflags": "faststart"} if name == "cut.mp4" else {}
    pictures = [np.asarray(noise(n, (64, 64))) for n in range(60)]
    path = write_video(tmp_path / name, pictures, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with pytest.raises(UnreadableError, match="cut off"):
        frames.extend(Video(str(path)))
    assert 10 < len(frames) < 55


def test_odd_files_do_not_end_the_batch(cli, tmp_path):
    data = write_video(tmp_path / "c.mp4", [PICTURE], tags={"title": "CafX"}).read_bytes()
    head, _, tail = data.rpartition(b"avc1")
    (tmp_path / "a.mp4").write_bytes((head + b"zzzz" + tail).replace(b"avcC", b"zzzC"))
    (tmp_path / "b.mp4").write_bytes(data.replace(b"CafX", b"Caf\xe9"))
    done = cli("predict", tmp_path)
    assert [row["status"] for row in table(done.out)] == ["unreadable", "no_face", "no_face"]
    assert "no decoder" in done.err


@pytest.mark.parametrize(
    ("name", "encoder"), [("a.h265", "libx265"), ("a.vob", "mpeg2video"), ("a.mxf", "mpeg2video")]
)
def test_recorders_formats(cli, tmp_path, name, encoder):
    quiet = {"x265-params": "log-level=none"} if encoder == "libx265" else {}
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(encoder, 25, quiet)
        stream.codec_context.height, stream.codec_context.width = PICTURE.shape[:2]
        for _ in range(10):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(PICTURE, "rgb24")))
        container.mux(stream.encode())
    done = cli("predict", tmp_path)
    assert [float(row["time"]) for row in table(done.out)] == pytest.approx(np.arange(10) / 25)


@pytest.mark.parametrize("drift", [-1e-4, 1e-4])
def test_a_drifting_camera_clock_keeps_to_ours_for_a_day(drift):
    clock = LiveClock()
    clock.restart(0)
    for second in range(1, 86_401):
        seconds, leapt = clock.advance(1 + drift, second, may_lead=False)
        assert abs(seconds - second) < 0.01 and not leapt


def test_a_full_disk_is_an_error_even_at_the_last_byte(tmp_path):
    resource = pytest.importorskip("resource")

    def write(path):
        writer = VideoWriter(path)
        for index in range(10):
            writer.write(index / 10, PICTURE[:-1, :-1])
        writer.close()

    write(tmp_path / "whole.mp4")
    assert times_of(tmp_path / "whole.mp4") == pytest.approx(np.arange(10) / 10)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, ((tmp_path / "whole.mp4").stat().st_size - 1, limits[1])
    )
    try:
        with pytest.raises(OSError, match=r"cut\.mp4") as error:
            write(tmp_path / "cut.mp4")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.errno == errno.EFBIG
