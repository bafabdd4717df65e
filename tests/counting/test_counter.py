import gc
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from walking import BLUE, RED, film, frames, path, view

from softbio import SoftbioError
from softbio.counting.counter import Counter
from softbio.counting.places import Line, choose_place
from softbio.counting.rows import ESTIMATE_COLUMNS
from softbio.media.frames import Outage
from softbio.tracking.tracks import Track

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
MIDDLE = Line(0.5, 0, 0.5, 1)


def rows(counter, *parts):
    windows = [window for part in parts for event in part for window in counter.update(event)]
    return [window.row() for window in windows + counter.close()]


def walk(*stops):
    return film(stops[-1][0], lambda t: view((path(*stops)(t), RED)))


def count(predictor, pictures, **place):
    (row,) = rows(Counter(predictor, place=choose_place(**place), live=False), frames(pictures))
    return row


def test_live_windows_follow_the_clock_and_an_outage_is_empty(predictor):
    began = NOON + timedelta(seconds=7)
    before = frames(walk((0, -60), (5, 540)), clock=began)
    down = [Outage(t, began + timedelta(seconds=t), "no answer") for t in range(6, 25)]
    after = frames([view()] * 31, start=25, clock=began + timedelta(seconds=25))
    table = rows(Counter(predictor, "door", every=10), before, down, after)
    assert [(r["time"][11:], r["start"], r["seconds_seen"], r["faces"]) for r in table] == [
        ("12:00:00+00:00", 0, 3, 1),
        ("12:00:10+00:00", 3, 1.9, 0),
        ("12:00:20+00:00", 13, 0, None),
        ("12:00:30+00:00", 23, 3, 0),
    ]
    assert {table[2][name] for name in [*ESTIMATE_COLUMNS, "too_small"]} == {None}
    assert table[3]["female"] == table[3]["age_20_29"] == 0


def test_an_hour_begins_on_the_local_hour(predictor):
    counter = Counter(predictor, every=3600, timezone=ZoneInfo("Asia/Kolkata"))
    (row,) = rows(counter, frames([view()] * 5, clock=NOON))
    assert row["time"] == "2026-03-02T17:00:00+05:30"


@pytest.mark.parametrize("hours", [-1, 10])
def test_a_clock_step_loses_nothing_and_invents_no_windows(predictor, hours):
    pictures = walk((0, -60), (3, 540))
    first = frames(pictures, clock=NOON)
    second = frames(pictures, start=3, clock=NOON + timedelta(hours=hours))
    table = rows(Counter(predictor), first, second)
    assert [(int(r["time"][11:13]), r["faces"]) for r in table] == [(12, 1), (12 + hours, 1)]


def test_the_hour_that_summer_time_repeats_stays_apart(predictor):
    counter = Counter(predictor, every=3600, timezone=ZoneInfo("Europe/Oslo"))
    table = rows(counter, frames([view()] * 41, clock=datetime(2026, 10, 25, 0, 59, 58, 0, UTC)))
    assert [(r["time"][11:], r["seconds_seen"]) for r in table] == [
        ("02:00:00+02:00", 2),
        ("02:00:00+01:00", 2),
    ]


def test_a_line_counts_each_crossing_by_direction(predictor):
    there_and_back = walk((0, 60), (2, 420), (4, 60), (6, 420))
    row = count(predictor, there_and_back, line=MIDDLE)
    assert (row["faces"], row["in"], row["out"]) == (3, 2, 1)
    row = count(predictor, there_and_back, line="0.5,1,0.5,0")
    assert (row["in"], row["out"]) == (1, 2)


def test_hovering_on_a_line_is_one_crossing(predictor):
    hover = [(1 + n / 2, 240 + 15 * (-1) ** n) for n in range(10)]
    row = count(predictor, walk((0, 100), *hover, (7, 400)), line=MIDDLE)
    assert (row["in"], row["out"]) == (1, 0)


def test_passing_the_end_of_a_line_is_no_crossing(predictor):
    row = count(predictor, walk((0, 60), (2, 420)), line=(0.5, 0.7, 0.5, 1))
    assert (row["faces"], row["in"], row["out"]) == (0, 0, 0)


def test_a_zone_gives_entries_occupancy_and_dwell(predictor):
    first, second = (
        path((0, 60), (1, 190), (7, 200), (8, 60)),
        path((3, 440), (4, 300), (6, 290), (7, 440)),
    )
    pictures = film(10, lambda t: view((first(t), RED), (second(t), BLUE)))
    row = count(predictor, pictures, zone=[(0.3, 0), (0.7, 0), (0.7, 1), (0.3, 1)])
    assert (row["faces"], row["peak_occupancy"]) == (2, 2)
    assert row["mean_dwell"] == pytest.approx((6.75 + 2.55) / 2, abs=0.4)
    assert row["mean_occupancy"] == pytest.approx((6.75 + 2.55) / 10, abs=0.08)


def test_a_line_can_be_moved_while_counting(predictor):
    counter = Counter(predictor, place=Line(0.9, 0, 0.9, 1), live=False)
    for frame in frames(walk((0, 60), (4, 400))):
        counter.update(frame)
        if frame.time == 2:  # past the first of these, and short of the second
            counter.place = Line(0.3, 0, 0.3, 1)
        if frame.time == 2.4:
            counter.place = Line(0.7, 0, 0.7, 1)
    assert (counter.running.inward, counter.running.outward) == (1, 0)


def test_nothing_of_a_track_outlasts_it(predictor):
    def tracks():
        gc.collect()
        return sum(type(item) is Track for item in gc.get_objects())

    counter, before = Counter(predictor, live=False), tracks()
    for frame in frames(walk((0, -60), (2, 560), (4, 560))):
        counter.update(frame)
    assert (counter.running.faces, tracks()) == (1, before)


def test_a_time_lapse_is_called_one(predictor):
    for rate, expected in ((0.2, 1), (10, 0)):
        counter = Counter(predictor, live=False)
        rows(counter, frames([view()] * 15, rate))
        assert sum("time-lapse" in message for message in counter.warnings()) == expected


def test_a_time_lapse_that_plays_at_full_speed_is_called_one(predictor):
    random, counter = np.random.default_rng(0), Counter(predictor, live=False)
    people = [(random.integers(50, 430), tuple(random.integers(0, 256, 3))) for _ in range(60)]
    rows(counter, frames(map(view, people)))
    assert "time-lapse" in counter.warnings()[0]


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"line": "0,0,1"}, "four numbers"),
        ({"line": "320,0,320,480"}, "fractions"),
        ({"line": "nan,0,1,1"}, "fractions"),
        ({"line": "0.5;0;0.5;1"}, "commas"),
        ({"line": "0.5,0.5,0.5,0.5"}, "differ"),
        ({"zone": "0,0,1,1"}, "three or more"),
        ({"zone": "0,0,1,0,1"}, "pairs"),
        ({"zone": "0,0,0.5,0.5,1,1"}, "one line"),
        ({"line": "0,0,1,1", "zone": "0,0,1,0,1,1"}, "not both"),
    ],
)
def test_a_wrong_line_or_zone_names_its_cause(place, cause):
    with pytest.raises(SoftbioError, match=cause):
        choose_place(**place)
