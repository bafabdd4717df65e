"""The images that can be asked about: which are usable, how they look, and their features."""

import hashlib
import os
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.data.crops import FaceCropper
from softbio.data.fingerprints import fingerprint_all
from softbio.data.framing import are_photos, measure_crop
from softbio.faces.detector import Detector
from softbio.media.geometry import Crop

if TYPE_CHECKING:
    from torch import Tensor

    from softbio.training.teachers.features import FeatureCache

REFERENCE = 200  # the first images, whose mean and deviation standardise all the features
_SPOT_CHECK = 40
_SIZE = 128


def shuffled(paths: Iterable[str]) -> list[str]:
    """A random order that is the same each time, and in which images added later change no other."""

    def lot(path: str) -> tuple[bytes, str]:
        ending = "/".join(path.split(os.sep)[-2:])  # so that moving the folder changes nothing
        return hashlib.blake2s(os.fsencode(ending)).digest(), path

    return sorted(paths, key=lot)


def choose_cropper(paths: Sequence[str]) -> FaceCropper:
    """See the images as `train` will, judging by the first few, so that it reuses the features."""
    by_path, unreadable = fingerprint_all(paths[:_SPOT_CHECK])
    if not by_path:
        path, why = next(iter(unreadable.items()))
        raise SoftbioError(f"the images cannot be read, such as {path}: {why}")
    fingerprints, detector = list(by_path.values()), Detector()
    if are_photos(list(by_path), fingerprints, detector):
        return FaceCropper(Crop.of_region("face", _SIZE), detector)
    return FaceCropper(measure_crop(list(by_path), fingerprints, _SIZE, detector))


class Pool:
    """Images by index. Nothing is read until it is needed, and torch not until `describe`.

    Args:
        paths: The images, in random order.
        cropper: How each becomes a model's input.
    """

    def __init__(self, paths: Sequence[str], cropper: FaceCropper) -> None:
        self.paths, self.cropper = paths, cropper
        self.dropped = np.zeros(len(paths), bool)  # unreadable, a copy, or a photo with no face
        self.described = np.zeros(len(paths), bool)  # has its row in `features`
        self.features: Tensor | None = None
        self._digests = [b""] * len(paths)
        self._first_with: dict[bytes, int] = {}
        self._encoder: FeatureCache | None = None
        self._reference: Tensor | None = None
        self._by_face = False
        self._lock = threading.Lock()

    def study(self, tasks: Iterable[str]) -> None:
        """Take the features that suit these tasks. If those are others, the pool starts afresh."""
        by_face = self.cropper.suits_bundled_model(tasks)
        with self._lock:
            if by_face != self._by_face:
                self._by_face, self.described[:] = by_face, False
                self._encoder = self._reference = self.features = None

    def usable(self, indices: Sequence[int]) -> list[int]:
        """Those of `indices` that are worth a label. The others are marked as dropped."""
        new = [index for index in indices if not self._digests[index] and not self.dropped[index]]
        fingerprints, _ = fingerprint_all([self.paths[index] for index in new])
        for index in new:
            image = fingerprints.get(self.paths[index])
            if (
                image
                and self._first_with.setdefault(image.digest, index) == index
                and (not self.cropper.detector or self.cropper(image.path) is not None)
            ):
                self._digests[index] = image.digest
            else:
                self.dropped[index] = True
        return [index for index in indices if not self.dropped[index]]

    def first_usable(self, mask: np.ndarray, count: int) -> list[int]:
        """The first `count` usable images where `mask` is set, which makes a random draw."""
        while True:
            indices = np.flatnonzero(mask & ~self.dropped)[:count].tolist()
            if self.usable(indices) == indices:
                return indices

    def describe(self, indices: Sequence[int]) -> None:
        """Compute the features of `indices`, or take them from the cache. One thread at a time."""
        import torch

        from softbio.training.teachers import features
        from softbio.training.teachers.bundled import face_encoder
        from softbio.training.teachers.probe import standardise

        if not (indices := self.usable(indices)):
            return
        with self._lock:
            if self._encoder is None:
                view = features.FAST, self.cropper
                if self._by_face:
                    view = face_encoder(self.cropper.detector or Detector())
                self._encoder = features.FeatureCache(*view, self.paths, self._digests)
            encoder, reference = self._encoder, self._reference
        if reference is None:
            reference = encoder(self.usable(range(min(REFERENCE, len(self.paths)))) or indices)
        rows = standardise(encoder(indices), reference)
        with self._lock:
            if encoder is self._encoder:  # or `study` came between
                if self.features is None:
                    self.features = torch.zeros(len(self.paths), rows.shape[1])
                self._reference, self.features[indices] = reference, rows
                self.described[indices] = True
