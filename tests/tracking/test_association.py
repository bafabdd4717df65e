"""Detections in, tracks out, with no picture and no model."""

import cv2
import numpy as np

from softbio.tracking.association import Associator
from softbio.tracking.estimates import Estimates, view_quality
from softbio.tracking.tracks import Sighting


def sighting(x, strength=0.7, height=40):
    return Sighting(
        np.array([x, 50, x + height, 50 + height], float), np.zeros((5, 2)), 0.9, strength
    )


def follow(steps, p_female=lambda step: 0.5):
    associator = Associator()
    for step, sightings in enumerate(steps):
        associator.update(sightings, step / 10)
        for track in associator.in_sight():
            gender = np.array([p_female(step), 1 - p_female(step)])
            track.estimates.merge(Estimates({"gender": gender}, 1, 1))
        associator.confirm()
        associator.expire(step / 10)
    return [track for track in associator.tracks if track.confirmed]


def test_two_who_pass_each_other_keep_their_tracks():
    tracks = follow([[sighting(15 * n), sighting(307 - 15 * n)] for n in range(21)])
    assert [(t.first.box[0], t.sighting.box[0]) for t in tracks] == [(0, 300), (307, 7)]


def test_weak_detections_continue_a_track_and_start_none():
    assert not follow([[sighting(5 * n, -0.3)] for n in range(20)])
    (track,) = follow([[sighting(5 * n, 0.7 if n < 3 else -0.3)] for n in range(20)])
    assert track.hits == 20


def test_a_flicker_is_no_track():
    assert not follow([[], [sighting(100, 0.9)], [], []])


def test_estimates_tell_apart_two_who_dress_alike():
    steps = [[sighting(100)]] * 10 + [[]] * 15 + [[sighting(100)]] * 15
    assert len(follow(steps, lambda step: 0.99)) == 1
    assert len(follow(steps, lambda step: 0.99 if step < 10 else 0.01)) == 2


def test_someone_who_comes_the_other_way_is_not_the_one_who_vanished():
    there = [[sighting(12 * n)] for n in range(10)] + [[]] * 9
    assert len(follow(there + [[sighting(260 + 12 * n)] for n in range(12)])) == 1
    assert len(follow(there + [[sighting(260 - 12 * n)] for n in range(12)])) == 2


def test_estimates_favour_large_frontal_sharp_looks(portrait):
    sharp = cv2.resize(portrait, (96, 96))
    frontal, turned = np.array([[0, 0], [0.4, 0]]), np.array([[0, 0], [0.1, 0]])
    best = view_quality(90, 90 * frontal, 0.9), sharp
    for worse in (
        (view_quality(30, 30 * frontal, 0.9), sharp),
        (view_quality(90, 90 * turned, 0.9), sharp),
        (best[0], cv2.GaussianBlur(sharp, (0, 0), 2)),
    ):
        estimates = Estimates()
        estimates.merge(Estimates.of_look({"gender": np.array([1.0, 0])}, *best, 0))
        estimates.merge(Estimates.of_look({"gender": np.array([0, 1.0])}, *worse, 1))
        assert estimates.probabilities["gender"][0] > 0.75
