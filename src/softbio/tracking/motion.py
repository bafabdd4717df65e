"""What moved between frames: anything at all, the camera, and each head."""

from typing import NamedTuple

import cv2
import numpy as np

from softbio.media.frames import Frame

_CHANGED_LEVELS = 12  # grey levels; sensor noise and compression stay below it in a thumbnail
_CHANGED_PIXELS = 3  # of a thumbnail; the smallest person who can be counted covers dozens
_BACKGROUND_RATE = 4  # grey levels a second: daylight is followed, and a passer-by leaves no mark
_CAMERA_CHANGE = 0.2  # less of the picture than this changes only if the camera holds still

FLOW_SIDE = 640  # the long side of the pictures that flow is measured on
_WINDOW = (9, 9)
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
        self.changed_share = 0.0
        self._searched = self._latest = frame.luma()
        self._background = self._latest.astype(np.float32)
        self._time = frame.time

    def has_changed(self, frame: Frame) -> bool:
        """Whether `frame` differs from the one that was last searched."""
        self._latest = frame.luma()
        changed = np.count_nonzero(cv2.absdiff(self._latest, self._searched) > _CHANGED_LEVELS)
        self.changed_share = changed / self._latest.size
        return bool(changed >= _CHANGED_PIXELS)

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

    def __init__(
        self, before: np.ndarray, after: np.ndarray, scale: float, changed_share: float
    ) -> None:
        self._before, self._after, self.scale = before, after, scale
        self._camera = self._camera_motion() if changed_share > _CAMERA_CHANGE else None

    def carry(self, points: np.ndarray) -> np.ndarray:
        """Where the camera's own motion takes `points`, [..., 2]."""
        if self._camera is None:
            return points
        return points @ self._camera[:, :2].T + self._camera[:, 2]

    def follow_heads(
        self, centres: np.ndarray, heights: np.ndarray, guesses: np.ndarray
    ) -> list[HeadShift | None]:
        """How far each head and chest moved, given a guess, or None if it could not be followed."""
        points = centres[:, None] + heights[:, None, None] * _BODY_POINTS
        ends, valid = self._follow(points, points + guesses[:, None])
        results: list[HeadShift | None] = []
        for shifts, usable, height in zip(ends - points, valid, heights, strict=True):
            on_face = usable[: len(_FACE_POINTS)]
            intact = on_face.sum() >= len(_FACE_POINTS) - 2
            chosen = shifts[: len(_FACE_POINTS)][on_face] if intact else shifts[usable]
            if len(chosen) < len(_BODY_POINTS) / 3:
                results.append(None)
                continue
            shift = np.median(chosen, axis=0)
            agreeing = np.abs(chosen - shift).max(axis=1) < 0.15 * height
            results.append(HeadShift(shift, intact) if agreeing.mean() > 0.6 else None)
        return results

    def _follow(self, points: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lucas-Kanade, checked by following each point back again."""
        starts, ends = (
            (p.reshape(-1, 2) * self.scale).astype(np.float32) for p in (points, guesses)
        )
        options = {"winSize": _WINDOW, "maxLevel": 3, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
        ends, there, _ = cv2.calcOpticalFlowPyrLK(
            self._before, self._after, starts, ends, **options
        )
        guessed_back = ends - (guesses - points).reshape(-1, 2).astype(np.float32) * self.scale
        returns, back, _ = cv2.calcOpticalFlowPyrLK(
            self._after, self._before, ends, guessed_back, **options
        )
        valid = (there & back).ravel() & (np.abs(returns - starts).max(axis=1) < _ROUND_TRIP)
        return ends.reshape(points.shape) / self.scale, valid.reshape(points.shape[:-1]) > 0

    def _camera_motion(self) -> np.ndarray | None:
        """The turn, zoom and shift that a good part of the whole picture shares."""
        points = _CAMERA_POINTS * self._before.shape[::-1] / self.scale
        ends, valid = self._follow(points, points)
        enough = len(points) / 4
        if valid.sum() < enough:
            return None
        matrix, inliers = cv2.estimateAffinePartial2D(
            points[valid], ends[valid], ransacReprojThreshold=1.5 / self.scale
        )
        return matrix if matrix is not None and inliers.sum() >= enough else None
