"""Find the face in a crop where it is tilted, off centre, or too small or large.

The framer, a very small network, gives four numbers for a crop. They say how the face differs from
FairFace's framing: the log of its size, its angle, and its shift across and down, in half widths.
"""

from collections.abc import Sequence

import numpy as np

from softbio.media.geometry import Crop, resize
from softbio.runtime.model import INPUT
from softbio.runtime.names import BUNDLED_FOLDER
from softbio.runtime.sessions import open_session

SIDE = 32
# A crop is kept unless one number is past the first of these, plus the second times its expected
# error. That keeps 96% of FairFace's calibration faces.
_TOLERATED, _DOUBT = 0.06, 2
_ENOUGH_SIDE = 384  # to cut a face from


class Framer:
    """For a model whose square `crop` has FairFace's framing. Thread-safe."""

    def __init__(self, crop: Crop) -> None:
        self._template = (2 * np.array(crop.landmarks) - 1) @ (1, 1j)
        self._session = open_session(BUNDLED_FOLDER / "framer.onnx")

    def careless(
        self, fitted: Sequence[np.ndarray], wholes: Sequence[np.ndarray]
    ) -> dict[int, np.ndarray]:
        """By index, the crops to cut again, and where the landmarks lie in their `wholes`.

        `fitted` are the middles of the `wholes`, as `Crop.fit` gives them.
        """
        small = np.stack([resize(face, SIDE, SIDE) for face in fitted])
        framings, errors = self._session.run(None, {INPUT: small})
        careless = (np.abs(framings) > _TOLERATED + _DOUBT * errors).any(axis=1)
        return {
            index: self._landmarks(wholes[index], *framings[index].tolist())
            for index in np.flatnonzero(careless).tolist()
        }

    def _landmarks(
        self, whole: np.ndarray, log_size: float, angle: float, *shift: float
    ) -> np.ndarray:
        height, width = whole.shape[:2]
        points = np.exp(complex(log_size, angle)) * self._template + complex(*shift)
        points = (complex(width, height) + points * min(width, height)) / 2
        return np.column_stack([points.real, points.imag])


def compact(whole: np.ndarray) -> np.ndarray:
    """A picture of one face, small enough for many to wait for the framer together."""
    height, width = whole.shape[:2]
    factor = max(1, max(height, width) // _ENOUGH_SIDE)
    return resize(whole, max(1, height // factor), max(1, width // factor))
