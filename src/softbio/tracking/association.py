"""Detections in, tracks out.

A face continues a track that was seen a moment ago if it is where that track should be. Any other
face starts a tentative track, which a few sightings later either proves to be someone who was
lost, or is confirmed as a new person.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from softbio.media.frames import Size
from softbio.tracking.cues import (
    colour_evidence,
    estimate_evidence,
    heading_evidence,
    place_evidence,
)
from softbio.tracking.motion import PARALLAX, Flow
from softbio.tracking.tracks import (
    LOST_SECONDS,
    STAY_RADIUS,
    STAYED_LOST_SECONDS,
    Sighting,
    Track,
)

RECENT_SECONDS = 0.65  # a track unseen for longer is lost: only a tentative track can rejoin it
_CONTINUE, _CONTINUE_WEAK = 2.0, 4.0  # evidence needed; a weak detection may be no face at all
_REJOIN = 1.0
_ANY_PLACE, _BUSY_PLACE = 3.5, 1.0  # the most that being in the right place counts for
_UNDECIDED, _DECIDE_SECONDS = -2.0, 0.8  # above this evidence, wait that long for more
_CONFIRMING_STRENGTH = 1.2  # summed over sightings: two clear ones, or more that are doubtful
_FOLLOW_SECONDS = 3.0  # flow drifts off a head that it follows for longer with no sighting
_JOLT = 4.0  # face heights a second, from one search to the next
_DRIFT_SECONDS = 1.0  # people move in jerks; flow's errors and a slide's slow zoom are forgotten


class Associator:
    """The tracks of one video."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.time = -math.inf  # of the latest update
        self.continued = self.started = 0  # how many clear sightings have done each, in all
        self._sparse = False  # a passer-by is in only one of the frames
        self._numbers = itertools.count(1)

    def in_sight(self) -> list[Track]:
        """The tracks that the latest update saw."""
        return [track for track in self.tracks if track.seen == self.time]

    def update(self, sightings: Sequence[Sighting], time: float, flow: Flow | None = None) -> None:
        """Give each sighting to a track, or start one for it. `flow` is from the last update."""
        intact = self._move(flow, time) if flow else set()
        recent = [t for t in self.tracks if t.seen == self.time or time - t.seen <= RECENT_SECONDS]
        pairs = []
        for track, sighting in itertools.product(recent, sightings):
            evidence = place_evidence(track, sighting, time)
            if evidence > 0:
                colours = 0 if track.is_picture else colour_evidence(track, sighting.colours, time)
                # If the face itself was followed, other colours are someone passing in front.
                evidence += max(colours, -2) if track in intact else colours
                if evidence > (_CONTINUE if sighting.strength >= 0 else _CONTINUE_WEAK):
                    pairs.append((evidence + track.confirmed, track, sighting))
        taken = set()
        for track, sighting in _best_first(pairs):
            track.observe(sighting, time)
            taken.add(sighting)
        new = [Track(s, time) for s in sightings if s not in taken and s.strength >= 0]
        self.tracks += new
        self.started += len(new)
        self.continued += sum(s.strength >= 0 for s in taken)
        self._sparse, self.time = RECENT_SECONDS < time - self.time < math.inf, time

    def hold(self, time: float) -> None:
        """Nothing has changed since the last update, so whoever was in sight still is."""
        for track in self.in_sight():
            track.seen = track.followed_at = time
            track.velocity = track.pan = np.zeros(2)
        self.time = time

    def confirm(self) -> None:
        """Decide about the tentative tracks that have been seen enough."""
        ripe = [t for t in self.in_sight() if not t.confirmed and (t.hits >= 2 or self._sparse)]
        pairs = [
            (_rejoin_evidence(lost, track), lost, track)
            for lost in self.tracks
            for track in ripe
            if lost.confirmed and lost.seen < self.time and lost.seen_clearly < track.first_seen
        ]
        for lost, track in _best_first(pair for pair in pairs if pair[0] > _REJOIN):
            lost.absorb(track)
            self.tracks.remove(track)
        undecided = {
            t for evidence, lost, t in pairs if evidence > _UNDECIDED and lost.seen < t.seen
        }
        for track in ripe:
            waiting = track in undecided and self.time - track.first_seen < _DECIDE_SECONDS
            needed = _CONFIRMING_STRENGTH / (3 if self._sparse else 1)
            track.confirmed = track.strength >= needed and not waiting

    def restart(self, track: Track) -> Track:
        """The face on `track` is someone else's: give it a tentative track, and lose the old one."""
        successor = Track(track.sighting, self.time, has_moved=True)
        track.seen = track.seen_clearly = self.time - RECENT_SECONDS
        track.followed = None
        self.tracks.append(successor)
        return successor

    def number(self, track: Track) -> None:
        track.number = track.number or next(self._numbers)

    def expire(self, time: float, size: Size | None = None) -> list[Track]:
        """Remove and return the tracks that are over at `time`, in a frame of `size`."""
        ended = [track for track in self.tracks if self._is_over(track, time, size)]
        self.tracks = [track for track in self.tracks if track not in ended]
        return ended

    def _is_over(self, track: Track, time: float, size: Size | None) -> bool:
        unseen = time - track.seen
        if unseen <= RECENT_SECONDS:
            return False
        if not track.confirmed or (size and _has_left(track, time, size)):
            return True
        if any(_has_replaced(other, track) for other in self.tracks):
            return True
        return unseen > (STAYED_LOST_SECONDS if track.has_stayed else LOST_SECONDS)

    def _move(self, flow: Flow, time: float) -> set[Track]:
        """Move the tracks with the camera and with their heads. Returns those followed whole."""
        elapsed = time - self.time
        intact: set[Track] = set()
        following = [
            (track, track.followed)
            for track in self.tracks
            if track.followed is not None
            and track.followed_at == self.time
            and self.time - track.seen < _FOLLOW_SECONDS
        ]
        for track in self.tracks:
            place, track.spot = flow.carry(track.place), flow.carry(track.spot)
            track.slack = math.hypot(track.slack, PARALLAX * math.dist(place, track.place))
            track.pan, track.place = (place - track.place) / elapsed, place
            if track.followed is not None:
                track.followed = flow.carry(track.followed)
        if not following:
            return intact
        centres = np.array([centre for _, centre in following])
        heights = np.array([track.height for track, _ in following])
        carried = flow.carry(centres) - centres
        guesses = carried + np.array([track.velocity for track, _ in following]) * elapsed
        heads = flow.follow_heads(centres, heights, guesses)
        for (track, centre), head, camera in zip(following, heads, carried, strict=True):
            if head is None:
                continue
            # A sudden change of speed means that the points have caught on a passer-by.
            jolt = math.dist(head.shift - camera, track.velocity * elapsed) - track.slack
            if track.hits > 1 and jolt > _JOLT * elapsed * track.height:
                continue
            track.followed, track.followed_at = centre + head.shift, time
            if head.face_intact and track.seen == self.time:
                intact.add(track)
                track.drift = (
                    track.drift * math.exp(-elapsed / _DRIFT_SECONDS) + head.shift - camera
                )
                track.has_moved |= math.hypot(*track.drift) > flow.doubt + 2 * track.slack
                track.has_moved |= flow.is_close_up(track.height)
        return intact


def _rejoin_evidence(lost: Track, new: Track) -> float:
    if lost.is_picture:
        return place_evidence(lost, new.sighting, new.seen)
    # Where one person has stood, as at a till, the next will stand too.
    most = _BUSY_PLACE if lost.has_stayed else _ANY_PLACE
    return (
        min(place_evidence(lost, new.sighting, new.seen), most)
        + max(colour_evidence(lost, c, new.seen) for c in (new.colours, new.sighting.colours))
        + heading_evidence(lost, new)
        + estimate_evidence(lost.estimates, new.estimates)
    )


def _has_left(track: Track, time: float, size: Size) -> bool:
    """Whether the track was about to leave the frame when it was lost."""
    x, y = track.coasted(min(time, track.seen + RECENT_SECONDS))
    return not (0 <= x <= size[1] and 0 <= y <= size[0])


def _has_replaced(other: Track, lost: Track) -> bool:
    """Whether someone else has settled where a lost track stood, as at a till."""
    return (
        other.is_visitor
        and other.first_seen > lost.seen
        and other.seen - other.spot_since >= 1
        and math.dist(other.place, lost.place) < STAY_RADIUS * lost.height
        and lost.has_stayed
        and lost.is_visitor
    )


def _best_first[A, B](pairs: Iterable[tuple[float, A, B]]) -> Iterator[tuple[A, B]]:
    """Greedy matching: each side is used once, by the pair with the most evidence."""
    used: set[A | B] = set()
    for _, first, second in sorted(pairs, key=lambda pair: -pair[0]):
        if first not in used and second not in used:
            used |= {first, second}
            yield first, second
