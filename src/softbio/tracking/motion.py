"""What moved between frames: anything at all, the camera, and each head."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from softbio.media.frames import Frame

_CHANGED_LEVELS = 12  # grey levels; sensor noise and compression stay below it in a thumbnail
_CHANGED_PIXELS = 3  # of a thumbnail; the smallest person who can be counted covers dozens
_BACKGROUND_RATE = 4  # grey levels a second: daylight is followed, and a passer-by leaves no mark

PARALLAX = 0.3  # near and far things move apart by about this much of a carried camera's motion
FLOW_SIDE = 640  # the long side of the pictures that flow is measured on
# Each level doubles the reach. A head's move is guessed beforehand, and the camera's is not.
_FOR_HEADS = {"winSize": (9, 9), "maxLevel": 3, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
_FOR_CAMERA = _FOR_HEADS | {"winSize": (15, 15), "maxLevel": 5}
_PATCH_CHANGE = 20  # mean grey levels; more, and something else is there now
_DOUBT, _DOUBT_PANNING = 0.8, 2.0  # pixels; a moving camera's motion is known less well
_STILL = 0.15  # pixels; flow errs this much on a fixed camera
_STILL_SHARE = 0.4  # of the points; if more than this are still, so is the camera
_ROUND_TRIP = 1.0  # pixels; a point followed there and back must return this near
# Points to follow, in face heights from the face's centre.
_FACE_POINTS = np.array([(x, y) for y in (-0.25, 0, 0.25) for x in (-0.18, 0, 0.18)])
_CHEST_POINTS = np.array([(x, y) for y in (1.1, 1.6) for x in (-0.35, 0, 0.35)])
_BODY_POINTS = np.vstack([_FACE_POINTS, _CHEST_POINTS])
_CAMERA_POINTS = np.array([((x + 0.5) / 10, (y + 0.5) / 6) for y in range(6) for x in range(10)])


class Scene:
    """Thumbnails of the view, too small to show a face, that say where it has changed."""

    def __init__(self, frame: Frame) -> None:
        self.size = frame.size
        self.changed = False  # in the latest frame, since the one that was last searched
        self._searched = self._latest = frame.luma()
        self._background = self._latest.astype(np.float32)
        self._time = frame.time

    def look(self, frame: Frame) -> None:
        self._latest = frame.luma()
        changed = np.count_nonzero(cv2.absdiff(self._latest, self._searched) > _CHANGED_LEVELS)
        self.changed = bool(changed >= _CHANGED_PIXELS)

    def mark_searched(self, time: float) -> None:
        """The background moves toward what was in view until now: a running median."""
        step = _BACKGROUND_RATE * (time - self._time)
        self._background += np.clip(self._searched - self._background, -step, step)
        self._searched, self._time = self._latest, time

    def is_new(self, box: np.ndarray) -> bool:
        """Whether something has come into `box` that is not part of the background."""
        scale = self._latest.shape[1] / self.size[1]
        left, top, right, bottom = (box * scale).astype(int).clip(min=0)
        differs = np.abs(self._latest - self._background) > _CHANGED_LEVELS
        inside = differs[top : bottom + 1, left : right + 1]
        # When most of the view differs, the light or the camera has changed, not this place.
        return inside.size > 0 and inside.mean() > 0.5 > differs.mean()


class HeadShift(NamedTuple):
    shift: np.ndarray  # pixels of the frame
    face_intact: bool  # nearly all of the face was followed, so nothing has come in front of it


class Flow:
    """Sparse optical flow from one grey picture to the next, in pixels of the full frame."""

    def __init__(self, before: np.ndarray, after: np.ndarray, scale: float) -> None:
        self._before, self._after, self.scale = before, after, scale
        self._camera = self._camera_motion()
        # A point that seems to move less than this, in pixels of the frame, may not have moved.
        self.doubt = (_DOUBT if self._camera is None else _DOUBT_PANNING) / scale

    def carry(self, points: np.ndarray) -> np.ndarray:
        """Where the camera's own motion takes `points`, [..., 2]."""
        if self._camera is None:
            return points
        return points @ self._camera[:, :2].T + self._camera[:, 2]

    def is_close_up(self, height: float) -> bool:
        """Whether a face this tall fills the view, so that its motion passed for the camera's."""
        return self._camera is not None and height * self.scale > min(self._before.shape) / 2

    def follow_heads(
        self, centres: np.ndarray, heights: np.ndarray, guesses: np.ndarray
    ) -> list[HeadShift | None]:
        """How far each head and chest moved, given a guess, or None if it could not be followed."""
        points = centres[:, None] + heights[:, None, None] * _BODY_POINTS
        ends, valid = self._follow(
            points, np.broadcast_to(guesses[:, None], points.shape), _FOR_HEADS
        )
        return list(map(self._head_shift, ends - points, valid, heights, strict=True))

    def _head_shift(self, shifts: np.ndarray, valid: np.ndarray, height: float) -> HeadShift | None:
        """What the face's points agree on, or failing that, what the face's and chest's do."""
        on_face = valid & (np.arange(len(valid)) < len(_FACE_POINTS))
        for chosen, needed, tolerance, intact in (
            (shifts[on_face], len(_FACE_POINTS) - 2, 0.04, True),
            (shifts[valid], len(_BODY_POINTS) // 3, 0.15, False),
        ):
            if len(chosen) >= needed:
                shift = np.median(chosen, axis=0)
                near = np.abs(chosen - shift).max(axis=1) < max(tolerance * height, 1 / self.scale)
                if near.sum() >= max(needed, len(chosen) / 2):
                    return HeadShift(shift, intact)
        return None

    def _follow(
        self, points: np.ndarray, guesses: np.ndarray, options: dict[str, Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lucas-Kanade. A point is valid if it looks the same after, and can be followed back."""
        starts, shifts = (
            (p.reshape(-1, 2) * self.scale).astype(np.float32) for p in (points, guesses)
        )
        ends, there, change = cv2.calcOpticalFlowPyrLK(
            self._before, self._after, starts, starts + shifts, **options
        )
        returns, back, _ = cv2.calcOpticalFlowPyrLK(
            self._after, self._before, ends, ends - shifts, **options
        )
        valid = ((there & back > 0) & (change < _PATCH_CHANGE)).ravel()
        valid &= np.abs(returns - starts).max(axis=1) < _ROUND_TRIP
        return ends.reshape(points.shape) / self.scale, valid.reshape(points.shape[:-1])

    def _is_still(self, shifts: np.ndarray) -> np.ndarray:
        return np.abs(shifts).max(axis=1) * self.scale <= _STILL

    def _camera_motion(self) -> np.ndarray | None:
        """The turn, zoom and shift that a good part of the whole picture shares, if any."""
        points = _CAMERA_POINTS * self._before.shape[::-1] / self.scale
        # Most cameras are fixed, which the finest level alone shows.
        ends, valid = self._follow(points, np.zeros_like(points), _FOR_CAMERA | {"maxLevel": 0})
        if np.mean(valid & self._is_still(ends - points)) > _STILL_SHARE:
            return None
        ends, valid = self._follow(points, np.zeros_like(points), _FOR_CAMERA)
        enough = len(points) / 4
        if valid.sum() < enough or self._is_still(ends - points)[valid].mean() > _STILL_SHARE:
            return None
        typical = np.median(np.hypot(*(ends - points)[valid].T))
        tolerance = 1.5 / self.scale + PARALLAX * float(typical)
        matrix, inliers = cv2.estimateAffinePartial2D(
            points[valid], ends[valid], ransacReprojThreshold=tolerance
        )
        return matrix if matrix is not None and inliers.sum() >= enough else None
