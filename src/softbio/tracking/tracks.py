"""One person, followed through a video. All of it is in memory, and goes when the track ends."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np

from softbio.tracking.estimates import Estimates

LOST_SECONDS = 6.0  # a track ends this long after its last sighting
STAYED_LOST_SECONDS = 300.0  # or this long, for someone who had stayed in one place
STAY_SECONDS = 2.5  # within `STAY_RADIUS` face heights; a walker covers six in a second
STAY_RADIUS = 1.0
_WALKING, _STEP_SECONDS = 2.0, 0.5  # face heights a second; and no walker stops within a step
_BASE_STRENGTH = 0.2  # what a sighting at the detector's very threshold is worth
_VELOCITY_SECONDS = 0.4  # velocity is smoothed over about one step's bobbing
_SIZE_SECONDS = 0.25
_COLOUR_SECONDS = 1.5


@dataclass(frozen=True, eq=False)
class Sighting:
    """One detection, in pixels."""

    box: np.ndarray  # left, top, right, bottom
    landmarks: np.ndarray
    score: float
    strength: float  # 0 at the detector's threshold, 1 at a score of 1, and negative below
    colours: np.ndarray | None = None  # see `clothing_colours`
    is_new: bool = False  # see `Scene.is_new`

    @functools.cached_property
    def centre(self) -> np.ndarray:
        return (self.box[:2] + self.box[2:]) / 2

    @functools.cached_property
    def height(self) -> float:
        return float(self.box[3] - self.box[1])


@dataclass(eq=False)
class Track:
    sighting: Sighting  # the latest
    seen: float  # its time
    number: int = 0  # given when the track is first shown
    confirmed: bool = False  # sighted often enough to be a face, and not a lost track's
    hits: int = 1
    # Pixels a second, apart from the camera's motion.
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    pan: np.ndarray = field(default_factory=lambda: np.zeros(2))  # and what the camera adds
    estimates: Estimates = field(default_factory=Estimates)
    has_moved: bool = False
    # Where optical flow has taken the head since it was last seen; None once flow has lost it.
    followed: np.ndarray | None = None
    drift: np.ndarray = field(default_factory=lambda: np.zeros(2))  # by flow, while in sight

    def __post_init__(self) -> None:
        self.first, self.first_seen = self.sighting, self.seen
        self.height = self.sighting.height  # smoothed, since a box's size jitters
        self.tallest = self.height
        self.strength = _BASE_STRENGTH + self.sighting.strength  # summed over clear sightings
        self.seen_clearly = self.seen
        self.colours = self.sighting.colours
        self.has_arrived = self.sighting.is_new
        self.followed = self.sighting.centre
        self.followed_at = self.seen
        self.slack = 0.0  # pixels by which the camera's motion since then may have misplaced it
        # These two places move with the scene when the camera does.
        self.place = self.sighting.centre  # of the latest sighting
        self.spot, self.spot_since = self.sighting.centre, self.seen  # where they have been staying

    @property
    def centre(self) -> np.ndarray:
        return self.sighting.centre

    @property
    def origin(self) -> np.ndarray:
        """Where they came from, a step before the first sighting."""
        return self.first.centre - self._step

    @property
    def destination(self) -> np.ndarray:
        """Where they went, a step after their head was last followed."""
        return (self.centre if self.followed is None else self.followed) + self._step

    @property
    def is_walking(self) -> bool:
        return math.hypot(*self.velocity) > _WALKING * self.height

    @property
    def _step(self) -> np.ndarray:
        return self.velocity * _STEP_SECONDS * self.is_walking

    @property
    def is_visitor(self) -> bool:
        """A picture on the wall neither comes into view nor moves."""
        return self.confirmed and (self.has_arrived or self.has_moved)

    @property
    def has_stayed(self) -> bool:
        return self.seen - self.spot_since >= STAY_SECONDS

    @property
    def is_picture(self) -> bool:
        """Whether it has been there for a while and has shown no sign of life."""
        return self.seen - self.first_seen >= 1 and not (self.has_arrived or self.has_moved)

    def coasted(self, time: float) -> np.ndarray:
        """Where the face would be at `time`, had it kept its velocity."""
        return self.place + self.velocity * (time - self.seen)

    def observe(self, sighting: Sighting, time: float) -> None:
        elapsed = time - self.seen
        if elapsed > 0:
            weight = 1 if self.hits == 1 else 1 - math.exp(-elapsed / _VELOCITY_SECONDS)
            measured = (sighting.centre - self.place) / elapsed
            self.velocity = self.velocity + weight * (measured - self.velocity)
        if sighting.colours is not None:
            usual = sighting.colours if self.colours is None else self.colours
            weight = max(1 / (self.hits + 1), min(elapsed / _COLOUR_SECONDS, 0.3))
            self.colours = usual + weight * (sighting.colours - usual)
        if math.dist(sighting.centre, self.spot) > STAY_RADIUS * sighting.height:
            self.spot, self.spot_since, self.has_moved = sighting.centre, time, True
        self.sighting, self.seen, self.hits = sighting, time, self.hits + 1
        self.place = self.followed = sighting.centre
        self.followed_at, self.slack = time, 0.0
        weight = max(1 / self.hits, 1 - math.exp(-elapsed / _SIZE_SECONDS))
        self.height += weight * (sighting.height - self.height)
        self.tallest = max(self.tallest, self.height) if self.hits > 2 else self.height
        if sighting.strength >= 0:
            self.strength += _BASE_STRENGTH + sighting.strength
            self.seen_clearly = time

    def absorb(self, other: Track) -> None:
        """Carry on as `other`, a new track that has turned out to be the same person."""
        self.observe(other.sighting, other.seen)
        self.velocity, self.pan = other.velocity, other.pan
        self.tallest = max(self.tallest, other.tallest)
        self.has_moved |= other.has_moved
        self.estimates.merge(other.estimates)
