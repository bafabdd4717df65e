"""A model's view of each image, cut once and kept in a memory-mapped file."""

import contextlib
import hashlib
import itertools
import mmap
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from softbio.core.errors import SoftbioError, UnreadableError
from softbio.core.files import atomic, cache_folder
from softbio.core.progress import track
from softbio.core.threads import cores, ordered_map
from softbio.faces.detector import Detector
from softbio.media.geometry import Crop
from softbio.media.images import load_image

CACHE_BYTES = 20 << 30  # past this, the files used longest ago are deleted


@dataclass(frozen=True)
class FaceCropper:
    """How an image becomes a model's input: its main face aligned, or without a detector, whole."""

    crop: Crop
    detector: Detector | None = None

    def __call__(self, path: str) -> np.ndarray | None:
        try:
            image = load_image(path)
        except UnreadableError as error:
            raise SoftbioError(f"{path} changed while it was in use: {error}") from error
        if not self.detector:
            return self.crop.fit(image)
        detections = self.detector(image)
        if not detections:
            return None
        main = detections.main_face(*image.shape[:2])
        return self.crop.align(image, detections.landmarks[main])

    def suits_bundled_model(self, tasks: Iterable[str]) -> bool:
        """Whether the images show whole faces, and the bundled model knows all of `tasks`."""
        return self.crop.landmarks is not None and set(tasks) <= {"gender", "age"}

    def or_blank(self, face: np.ndarray | None) -> np.ndarray:
        return np.zeros((self.crop.height, self.crop.width, 3), np.uint8) if face is None else face

    def resized(self, size: int) -> FaceCropper:
        return replace(self, crop=self.crop.resized(size))

    def key(self) -> bytes:
        """The same for two croppers that give the same pixels."""
        how = repr(self.crop).encode() + self.detector.path.read_bytes() if self.detector else b""
        return hashlib.sha256(f"1 {self.crop.height} {self.crop.width}".encode() + how).digest()[:8]


class CropCache:
    """Each image's crop, as uint8 [height, width, 3], by index. `has_face` says which had a face.

    The file is named by the images' content, so a changed image is noticed.
    """

    def __init__(
        self, cropper: FaceCropper, paths: Sequence[str], digests: Sequence[bytes]
    ) -> None:
        self.shape = (len(paths), cropper.crop.height, cropper.crop.width, 3)
        self.nbytes = int(np.prod(self.shape))
        name = hashlib.sha256(cropper.key() + b"".join(digests)).hexdigest()[:32]
        path = cache_folder("faces") / f"{name}.bin"
        if not path.exists() or path.stat().st_size != self.nbytes + len(paths):
            _evict(self.nbytes)
            with atomic(path) as partial:
                self._write(partial, cropper, paths)
        path.touch()
        with path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._pixels = np.frombuffer(self._map, np.uint8, self.nbytes).reshape(self.shape)
        self.has_face = np.frombuffer(self._map, bool, offset=self.nbytes).copy()

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        pixels = self._pixels[indices]
        if hasattr(mmap, "MADV_DONTNEED"):  # or every page once read would count as ours
            self._map.madvise(mmap.MADV_DONTNEED)
        return pixels

    def _write(self, target: os.PathLike[str], cropper: FaceCropper, paths: Sequence[str]) -> None:
        batches = list(itertools.batched(paths, 64))
        cut = ordered_map(lambda batch: [cropper(path) for path in batch], batches, cores())
        has_face = bytearray()
        with open(target, "wb") as file:
            for faces in track(cut, "Cutting faces", len(batches)):
                file.write(np.stack([cropper.or_blank(face) for face in faces]).data)
                has_face += bytes(face is not None for face in faces)
            file.write(has_face)


def _evict(needed: int) -> None:
    with contextlib.suppress(OSError):  # another process may be using or deleting the same files
        files = [(file.stat(), file) for file in cache_folder("faces").iterdir()]
        for status, file in sorted(files, key=lambda pair: -pair[0].st_mtime):
            needed += status.st_size
            if needed > CACHE_BYTES:
                file.unlink()
