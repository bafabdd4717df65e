"""How likely it is that a face belongs to a track.

Each cue gives a log-likelihood ratio, for the same person against another, so that they add.
"""

import math

import numpy as np

from softbio.core.tasks import YEARS
from softbio.tracking.clothes import colour_distance
from softbio.tracking.estimates import Estimates
from softbio.tracking.tracks import LOST_SECONDS, Sighting, Track

# Distances are in face heights, about 23 cm, so that they hold near and far and at any resolution.
_JITTER = 0.25  # of a box around its head
_PICTURE_JITTER, _SURE = 0.08, 10.0  # a picture stays exactly where it is
_WANDER = 0.7  # a second: how fast someone's place grows unsure, whatever they were doing
_SWERVE = 0.3  # and this part of the way that they were expected to go
_UNKNOWN_SPEED = 4.0  # a second, until a second sighting; walking is about 6
_STRANGER_RANGE = 6.0  # people walk in groups, so another's face may well be this near
_SIZE_JITTER, _SIZE_CHANGE = 0.15, 0.12  # of the log of height; the second is for each second
_STRANGER_SIZE = 0.5
_TURNS_BACK = 0.05  # how often a walker turns round while hidden
# The `colour_distance` that is as likely for two people as for one: at once, and after a second or
# two, in which someone can turn or walk into other light.
_EVEN_COLOURS, _EVEN_COLOURS_LATER = 13.0, 20.0
_COLOUR_STEP = 4.0
# How often a sure answer on gender is wrong: from poor looks, and from a clear one.
_WRONG_GENDER, _WRONG_GENDER_CLEAR = 0.03, 0.003


def place_evidence(track: Track, sighting: Sighting, time: float) -> float:
    """From where the face is, and how large: the best of the ways that the track may have gone."""
    unseen = min(time - track.seen, LOST_SECONDS)
    height = (track.height + sighting.height) / 2
    if track.is_picture:
        offset = max(math.dist(track.place, sighting.centre) - 2 * track.slack, 0) / height
        growth = math.log(sighting.height / track.height)
        return _SURE - (offset**2 + growth**2) / (2 * _PICTURE_JITTER**2)
    speed = math.hypot(*track.velocity) / height
    doubt = _UNKNOWN_SPEED if track.hits == 1 else _WANDER + _SWERVE * speed
    jitter = _JITTER + track.slack / height
    ways = [(track.coasted(track.seen + unseen), jitter + doubt * unseen)]
    if track.followed is not None:
        since = min(time - track.followed_at, LOST_SECONDS)
        ways.append(
            (track.followed + track.velocity * since, _JITTER + 0.2 * unseen + doubt * since)
        )
    if track.has_stayed:
        ways.append((track.place, jitter + 2 * _JITTER))
    position = max(
        2 * math.log(_STRANGER_RANGE / spread)
        - (math.dist(centre, sighting.centre) / height / spread) ** 2 / 2
        for centre, spread in ways
    )
    size_spread = _SIZE_JITTER + _SIZE_CHANGE * min(unseen, 2)
    growth = math.log(sighting.height / track.height)
    return position + math.log(_STRANGER_SIZE / size_spread) - (growth / size_spread) ** 2 / 2


def heading_evidence(lost: Track, new: Track) -> float:
    """From the way that each was walking."""
    opposed = lost.is_walking and new.is_walking and lost.velocity @ new.velocity < 0
    return math.log(_TURNS_BACK / 0.5) if opposed else 0.0  # half of all strangers walk that way


def colour_evidence(track: Track, colours: np.ndarray | None, time: float) -> float:
    known = [c for c in (track.colours, track.sighting.colours) if c is not None]
    if colours is None or not known:
        return 0.0
    distance = min(colour_distance(colours, c) for c in known)
    even = min(_EVEN_COLOURS + 4 * (time - track.seen), _EVEN_COLOURS_LATER)
    # Many people wear black, so a match proves less than a mismatch does.
    return min(max((even - distance) / _COLOUR_STEP, -8), 2.5)


def estimate_evidence(one: Estimates, other: Estimates) -> float:
    """From the running estimates of gender and age."""
    first, second, evidence = one.probabilities, other.probabilities, 0.0
    if "gender" in first and "gender" in second:
        agreement = float(first["gender"] @ second["gender"])
        wrong = _WRONG_GENDER_CLEAR if one.is_clear and other.is_clear else _WRONG_GENDER
        evidence += math.log(2 * (wrong + (1 - 2 * wrong) * agreement))
    if "age" in first and "age" in second:
        ages = [float(p["age"] @ YEARS) + 10 for p in (first, second)]  # errors grow with age
        evidence += max(0.5 - (math.log(ages[0] / ages[1]) / 0.25) ** 2 / 2, -2)
    return evidence
