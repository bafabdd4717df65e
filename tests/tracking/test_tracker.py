import numpy as np
import pytest
from walking import BLUE, GREEN, RED, WIDTH, film, frames, path, view

import softbio
from softbio.faces.candidates import SCORE, DetectorNetwork


def track_numbers(predictor, pictures, rate=10):
    tracker = softbio.Tracker(predictor)
    return [[f.track for f in tracker.update(p, n / rate)] for n, p in enumerate(pictures)]


def distinct(numbers):
    return len({number for frame in numbers for number in frame})


def test_a_track_needs_a_surer_face_than_a_photo_does(predictor, monkeypatch):
    search = DetectorNetwork.search

    def doubtful(*arguments):
        candidates = search(*arguments)
        candidates[:, SCORE] = candidates[:, SCORE].clip(max=0.72)
        return candidates

    monkeypatch.setattr(DetectorNetwork, "search", doubtful)
    walk = path((0, 40), (2, 240))
    pictures = list(film(2, lambda t: view((walk(t), RED))))
    assert len(predictor.predict(pictures[10])) == 1
    assert distinct(track_numbers(predictor, pictures)) == 0
    assert distinct(track_numbers(softbio.Predictor(min_score=0.7), pictures)) == 1


def test_a_person_is_held_behind_a_pillar(predictor):
    walk = path((0, 40), (7, 440))
    numbers = track_numbers(predictor, film(7, lambda t: view((walk(t), RED), pillar=(150, 320))))
    assert not any(numbers[26:44])
    assert numbers[5] == numbers[-1] == [1]


def test_someone_else_who_comes_from_behind_the_pillar_is_new(predictor):
    walk = path((0, 40), (7, 440))
    pictures = film(7, lambda t: view((walk(t), RED if t < 3.4 else BLUE), pillar=(150, 320)))
    assert track_numbers(predictor, pictures)[-1] == [2]


@pytest.mark.parametrize("pause", [0, 1])
def test_people_who_take_turns_at_a_till_are_apart(predictor, pause):
    def till(time):
        turn, here = divmod(time, 3 + pause)
        picture = view((240 + 4 * here, (RED, BLUE, GREEN)[int(turn)], 80 + 16 * int(turn % 2)))
        return picture if here < 3 else view()

    assert distinct(track_numbers(predictor, film(3 * (3 + pause), till))) == 3


def test_someone_who_leaves_and_returns_is_new(predictor):
    walk = path((0, 300), (2, 560), (3, 560), (5, 300))
    assert distinct(track_numbers(predictor, film(5, lambda t: view((walk(t), RED))))) == 2


@pytest.mark.parametrize(("stay", "away", "tracks"), [(4, 200, 1), (4, 310, 2), (1, 11, 2)])
def test_how_long_a_track_is_remembered(predictor, stay, away, tracks):
    tracker, numbers = softbio.Tracker(predictor), set()
    for start in (0, stay + away):
        for n in range(stay * 10):
            faces = tracker.update(view((240 + n % 4 * 2, RED)), start + n / 10)
            numbers |= {face.track for face in faces}
        for second in range(away):
            tracker.update(view(), start + stay + second)
    assert len(numbers) == tracks


def test_tracks_hold_when_the_camera_swings(predictor):
    still = view((170, RED), (300, RED))
    pictures = film(4, lambda t: np.roll(still, round(70 * np.sin(5 * t)), axis=1))
    numbers = track_numbers(predictor, pictures)
    assert all(frame == [1, 2] for frame in numbers)


@pytest.mark.parametrize("shake", [0, 6])
def test_a_picture_on_the_wall_is_no_visitor(predictor, shake):
    tracker, walk = softbio.Tracker(predictor), path((1, -80), (4, WIDTH + 80))
    pictures = film(
        5,
        lambda t: np.roll(
            view((200, GREEN, 60), (walk(t), RED, 100)), round(shake * np.sin(7 * t)), 1
        ),
    )
    visitors = set()
    for frame in frames(pictures):
        tracker.advance(frame)
        visitors |= {track for track in tracker.tracks if track.is_visitor}
    assert [track.tallest > 55 for track in visitors] == [True]


@pytest.mark.parametrize("sway", [0, 5])
def test_a_close_up_is_a_visitor_only_if_it_moves(predictor, portrait, sway):
    tracker, close = softbio.Tracker(predictor), portrait[70:370, 100:430]
    for frame in frames(film(2, lambda t: np.roll(close, round(sway * np.sin(4 * t)), axis=1))):
        tracker.advance(frame)
    assert [(track.number, track.is_visitor) for track in tracker.tracks] == [(1, sway > 0)]


def test_nothing_is_searched_while_nothing_moves():
    predictor, searches = softbio.Predictor(), []
    detector = predictor.detector

    class Counting:
        frame_threshold = detector.frame_threshold

        def in_frame(self, *arguments, **options):
            searches.append(1)
            return detector.in_frame(*arguments, **options)

    predictor.detector = Counting()
    grain = np.random.default_rng(0).normal(0, 3, (7, *view().shape))
    pictures = [(view((240, RED)) + grain[n % 7]).clip(0, 255).astype(np.uint8) for n in range(100)]
    assert track_numbers(predictor, pictures)[-1] == [1]
    assert len(searches) <= 4


def test_frames_from_an_opencv_loop(predictor):
    pictures = film(1, lambda t: view((200 + 50 * t, RED)))
    plain, other, reused = (
        softbio.Tracker(predictor),
        softbio.Tracker("default"),
        pictures[0].copy(),
    )
    for n, picture in enumerate(pictures):
        reused[:] = picture[..., ::-1]
        (face,), (same,) = (
            plain.update(picture, n / 10),
            other.update(reused, 5e5 + n / 10, bgr=True),
        )
        assert (same.box, same.track) == (face.box, 1)
        assert same.p_female == pytest.approx(face.p_female)


def test_another_clip_starts_new_tracks(predictor):
    tracker = softbio.Tracker(predictor)
    assert tracker.update(view((240, RED)), 50)[0].track == 1
    assert tracker.update(view((240, RED)), 0)[0].track == 2
    assert tracker.update(view((240, RED))[:200], 1)[0].track == 3
    with pytest.raises(softbio.SoftbioError, match="seconds"):
        tracker.update(view(), float("nan"))
