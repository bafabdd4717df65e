"""Frames in, tracked faces out: when to search, which faces to judge, and what to show."""

import math
from dataclasses import replace

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.faces.predictor import PredictorLike, as_predictor, to_rgb
from softbio.faces.results import Box, Face, describe, pixel_boxes
from softbio.media.frames import Frame, Size
from softbio.media.images import ImageSource
from softbio.runtime.model import Cascade, run_in_batches, stages
from softbio.tracking.association import RECENT_SECONDS, Associator
from softbio.tracking.clothes import clothing_colours
from softbio.tracking.cues import estimate_evidence
from softbio.tracking.estimates import Estimates, view_quality
from softbio.tracking.motion import FLOW_SIDE, Flow, Scene
from softbio.tracking.tracks import LOST_SECONDS, Sighting, Track

# Seconds between searches while anything moves, and while a face is new or fast.
CALM_INTERVAL, BUSY_INTERVAL = 0.2, 0.1
_EARLY = 0.022  # a frame this early will do: at 25 a second, the third is 0.02 s late
_FAST = 12.0  # face heights a second: a run, or a walk close to the camera
_WEAK = 0.6  # of the detector's threshold: such a detection can continue a track, not start one
_SOMEONE_ELSE = -2.5  # evidence: a clear look that flatly contradicts a track's estimates
_MANY = 15  # faces; a group can come into view at once
_CLEAR = 0.5  # the `Sighting.strength` at which a face in the very first frame is shown


class Tracker:
    """Follows the faces in one video, and steadies their gender and age.

    A track holds through a turned head or a few seconds behind something, by motion, size, the
    colours of clothing and its own estimates. It keeps no face template, and nothing once it ends.
    Use a tracker for one camera, from one thread at a time.

    Args:
        predictor: A `Predictor`, which may be shared, or a model's name.
    """

    def __init__(self, predictor: PredictorLike = None) -> None:
        self._predictor = as_predictor(predictor)
        if self._predictor.crops:
            raise SoftbioError("--crops is for pictures; leave it out for video")
        self._detector = self._predictor.detector
        model = self._predictor.model
        self.info = model.info
        self._model, self._cascade = stages(model)
        self.min_interval = 0.0  # the least seconds between searches
        self._associator = Associator()
        self._scene: Scene | None = None
        self._grey: np.ndarray | None = None
        self._time = -math.inf
        self._sightings: list[Sighting] = []
        self._described: list[tuple[Track, Face]] | None = None

    def update(self, frame: ImageSource, seconds: float, *, bgr: bool = False) -> list[Face]:
        """Take in the next frame.

        Args:
            frame: An RGB array, or anything else that `Predictor.predict` takes.
            seconds: The frame's time, from any start, such as `time.monotonic()`.
            bgr: An array's channels are blue, green, red, as OpenCV gives them.

        Returns:
            The faces in the frame, left to right, each with its `track` number. A face shows
            from its second or third sighting, about 0.2 s after it comes into view.
        """
        if not math.isfinite(seconds):
            raise SoftbioError(f"a frame's time must be a number of seconds, not {seconds}")
        if (
            isinstance(frame, np.ndarray)
            and frame.dtype == np.uint8
            and frame.shape[2:] == (3,)
            and frame.size
        ):
            self.advance(Frame.from_array(frame, seconds, bgr))  # converted only if it is searched
        else:
            self.advance(Frame.from_array(to_rgb(frame, bgr), seconds))
        return self.faces()

    @property
    def tracks(self) -> list[Track]:
        return self._associator.tracks

    @property
    def is_jumpy(self) -> bool:
        """Whether faces have mostly jumped from one search to the next, as in a time-lapse."""
        return self._associator.started > self._associator.continued + _MANY

    def sees(self, track: Track) -> bool:
        """Whether `track` is in sight, or was a moment ago."""
        return self._associator.time - track.seen <= RECENT_SECONDS

    def advance(self, frame: Frame) -> list[Track] | None:
        """Take in the next frame. Returns the tracks that ended, or None if it was passed over."""
        ended = []
        if self._scene and (frame.time < self._time or frame.size != self._scene.size):
            ended = self.expire(math.inf)  # another clip
            self._scene = self._grey = None
        elif frame.time - self._time > LOST_SECONDS:
            ended = self.expire(frame.time)
        self._time = frame.time
        if self._scene is None:
            self._scene = Scene(frame)
            self._search(frame, self._scene)
            for track in self.tracks:
                if track.sighting.strength >= _CLEAR:
                    self._associator.number(track)
            return ended
        if frame.time - self._associator.time < self._interval() - _EARLY:
            return None
        unripe = any(not t.confirmed and t.hits < 4 for t in self._associator.in_sight())
        self._scene.look(frame)
        if self._scene.changed or unripe or ended:
            self._search(frame, self._scene)
        else:
            self._associator.hold(frame.time)
        return ended + self._associator.expire(frame.time, frame.size)

    def expire(self, time: float) -> list[Track]:
        """No frame has come up to `time`. Returns the tracks that ended meanwhile."""
        self._described = None
        return self._associator.expire(time)

    def faces(self) -> list[Face]:
        """The faces found at the last search, moved on to the latest frame."""
        if self._described is None:
            self._described = self._describe()
        if not self._described or self._scene is None:
            return []
        corners = [_moved_box(track, self._time, self._scene.size) for track, _ in self._described]
        placed = zip(self._described, pixel_boxes(np.array(corners)), strict=True)
        return [replace(face, box=box) for (_, face), box in placed if box[2] and box[3]]

    def candidate_boxes(self) -> list[Box]:
        """Everything that looked like a face at the last search."""
        return pixel_boxes(np.array([s.box for s in self._sightings]).reshape(-1, 4))

    def _interval(self) -> float:
        busy = any(
            (track.hits == 1 and track.sighting.strength >= _CLEAR)
            or math.hypot(*track.velocity) + 2 * math.hypot(*track.pan) > _FAST * track.height
            for track in self._associator.in_sight()
        )
        return max(self.min_interval, BUSY_INTERVAL if busy else CALM_INTERVAL)

    def _search(self, frame: Frame, scene: Scene) -> None:
        self._sightings = self._detect(frame.image, scene)
        scene.mark_searched(frame.time)
        before, self._grey = self._grey, frame.luma(FLOW_SIDE)
        flow = None
        if before is not None and self.tracks:
            scale = self._grey.shape[1] / frame.size[1]
            flow = Flow(before, self._grey, scale)
        self._associator.update(self._sightings, frame.time, flow)
        self._judge(frame)
        self._associator.confirm()
        if self._cascade:
            self._reconsider(frame, self._cascade)
        for track in self._associator.in_sight():
            if track.is_visitor or (track.confirmed and not scene.changed):
                self._associator.number(track)
        self._described = None

    def _detect(self, image: np.ndarray, scene: Scene) -> list[Sighting]:
        threshold = self._detector.frame_threshold
        detections = self._detector.in_frame(image, _WEAK * threshold)
        sightings = []
        for box, landmarks, score in zip(
            detections.boxes, detections.landmarks, detections.scores.tolist(), strict=True
        ):
            height = box[3] - box[1]
            if height >= self._predictor.min_face:
                strength = (score - threshold) / max(1 - threshold, 1e-6)
                colours = clothing_colours(image, box, landmarks)
                is_new = strength >= 0 and scene.is_new(box)
                sightings.append(Sighting(box, landmarks, score, strength, colours, is_new))
        return sightings

    def _judge(self, frame: Frame) -> None:
        """Run the model on the faces whose tracks have something to gain from it."""
        looks = []
        for track in self._associator.in_sight():
            if track.estimates.wants(view := _view(track), frame.time):
                landmarks = track.sighting.landmarks
                looks.append((track, view, self._model.info.crop.align(frame.image, landmarks)))
        if not looks:
            return
        answers = run_in_batches(self._model, [crop for _, _, crop in looks])
        for index, (track, view, crop) in enumerate(looks):
            probabilities = {task: batch[index] for task, batch in answers.items()}
            look = Estimates.of_look(probabilities, view, crop, frame.time)
            trusted = track.confirmed and track.estimates.is_clear and look.is_clear
            if trusted and estimate_evidence(track.estimates, look) < _SOMEONE_ELSE:
                track = self._associator.restart(track)
            track.estimates.merge(look)

    def _reconsider(self, frame: Frame, cascade: Cascade) -> None:
        """Ask the slow model about the tracks that the quick one leaves in doubt."""
        for track in self._associator.in_sight():
            if track.confirmed and track.estimates.wants_opinion(view := _view(track)):
                quick = {task: mean[None] for task, mean in track.estimates.probabilities.items()}
                if cascade.is_doubtful(quick).any():
                    image, landmarks = frame.image, track.sighting.landmarks
                    crop = cascade.crop_for(landmarks, *image.shape[:2]).align(image, landmarks)
                    answers = cascade.reconsider([crop], quick)
                    track.estimates.opinions.append((view, {t: p[0] for t, p in answers.items()}))

    def _describe(self) -> list[tuple[Track, Face]]:
        tracks = [track for track in self._associator.in_sight() if track.number]
        if not tracks:
            return []
        tracks.sort(key=lambda track: track.sighting.box[0])
        means = {
            task: np.stack([track.estimates.answers[task] for track in tracks])
            for task in tracks[0].estimates.probabilities
        }
        boxes = pixel_boxes(np.array([track.sighting.box for track in tracks]))
        numbers, scores = [t.number for t in tracks], [t.sighting.score for t in tracks]
        return list(zip(tracks, describe(self.info, means, boxes, numbers, scores), strict=True))


def _view(track: Track) -> float:
    return view_quality(track.height, track.sighting.landmarks, track.sighting.score)


def _moved_box(track: Track, time: float, size: Size) -> np.ndarray:
    shift = (track.velocity + track.pan) * min(time - track.seen, RECENT_SECONDS)
    half = (track.sighting.box[2:] - track.centre) * track.height / track.sighting.height
    centre = track.centre + shift
    return np.clip([*(centre - half), *(centre + half)], 0, size[::-1] * 2)
