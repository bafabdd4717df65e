import ntpath

import av
import numpy as np
import pytest
from pictures import scene, table, write_video

import softbio
from softbio.counting import stream


@pytest.fixture(scope="module")
def walkers(portrait):
    """Nine seconds: one face crosses and leaves, nobody, then two stand still."""
    crossing = [scene(portrait, [(10 + 10 * n, 60)]) for n in range(50)]
    return crossing + [scene(portrait, [])] * 10 + [scene(portrait, [(20, 60), (300, 60)])] * 30


def test_tracks_and_annotated_video(cli, walkers, tmp_path):
    done = cli("predict", write_video(tmp_path / "in.mp4", walkers), "--annotate", tmp_path / "out")
    rows = [row for row in table(done.out) if row["status"] == "ok"]
    assert {row["track"] for row in rows} == {"1", "2", "3"}
    first = [row for row in rows if row["track"] == "1"]
    assert np.diff([int(row["x"]) for row in first[4:30]]) == pytest.approx(10, abs=5)
    assert np.abs(np.diff([float(row["age"]) for row in first[6:30]])).max() < 1.5
    with av.open(str(tmp_path / "out/in.mp4.softbio.mp4")) as written:
        assert written.streams.video[0].codec_context.name == "h264"
        assert [f.time for f in written.decode(video=0)] == pytest.approx(np.arange(90) / 10)


def test_annotated_video_shows_the_line_and_its_running_total(walkers, predictor, tmp_path):
    video = write_video(tmp_path / "in.mp4", walkers[:40])
    list(softbio.predict(video, predictor, annotate=tmp_path, line=(0.5, 0, 0.5, 1)))
    with av.open(str(tmp_path / "in.mp4.softbio.mp4")) as written:
        frames = [frame.to_ndarray(format="gray").astype(int) for frame in written.decode(video=0)]
    assert frames[-1][250, 239:242].max() > 200 > frames[-1][250, 260]
    panels = [frame[:16, :80] for frame in frames]
    assert np.abs(panels[2] - panels[1]).max() < 60 < np.abs(panels[-1] - panels[1]).max()


def test_a_line_with_nothing_to_draw_on_is_refused(walkers, predictor, tmp_path):
    with pytest.raises(softbio.SoftbioError, match="--annotate"):
        softbio.predict(write_video(tmp_path / "in.mp4", walkers[:2]), predictor, line="0,0,1,1")


def test_files_on_two_drives_get_names_of_their_own(monkeypatch):
    files = [r"C:\photos\a\1.jpg", r"c:\photos\b\1.jpg", r"D:\a\1.jpg", r"\\nas\share\1.jpg"]
    with monkeypatch.context() as patch:
        patch.setattr(stream.os, "path", ntpath)
        names = stream.relative_names(files)
    assert list(names.values()) == [r"c\a\1.jpg", r"c\b\1.jpg", r"d\1.jpg", r"nas-share\1.jpg"]
