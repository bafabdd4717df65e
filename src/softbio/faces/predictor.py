"""Pictures in, faces out."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from softbio.core.errors import SoftbioError, UnreadableError
from softbio.core.files import PathLike
from softbio.core.threads import chunks, cores, ordered_map
from softbio.faces.detector import Detector
from softbio.faces.results import Box, Face, Result, describe, pixel_boxes
from softbio.media.images import ImageSource, load_image
from softbio.runtime.model import Model, Probabilities

BATCH = 8  # larger batches of faces fall out of the processor's cache
Cut = tuple[list[Box], list[np.ndarray]]


class Predictor:
    """Estimates apparent gender and age. Safe to share between threads, and picklable.

    `model` is an ONNX file, a run folder or a bundled model's name. `crops` says that each image
    is already one face or eye region. `threads` is how many pictures are worked on at once by
    `predict_many`. `detector` is a YuNet ONNX file to use in place of the bundled detector.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        crops: bool = False,
        threads: int | None = None,
        detector: PathLike | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise SoftbioError(f"threads must be at least 1, not {threads}")
        self.model = Model(model)
        self.crops = crops
        self.threads = threads or cores()
        self._detector_path = detector and os.path.abspath(detector)
        self._model_path = self.model.path.absolute()

    def __reduce__(self) -> tuple[Any, ...]:
        options = {"crops": self.crops, "threads": self.threads, "detector": self._detector_path}
        return functools.partial(Predictor, **options), (self._model_path,)  # type: ignore[arg-type]

    @functools.cached_property
    def detector(self) -> Detector:
        if self.model.info.crop.landmarks is None:
            raise SoftbioError(
                f"{self.model.path} learned from crops that do not show a whole face in one steady "
                "place, so it cannot be aligned to photos; give it such crops, with --crops"
            )
        return Detector(self._detector_path)

    def predict(self, image: ImageSource, *, crops: bool | None = None) -> list[Face]:
        """The faces in a path, bytes, a PIL image or an RGB array, left to right."""
        try:
            return self._faces(*self._cut(load_image(image), crops))
        except UnreadableError as error:
            if isinstance(image, str | os.PathLike):
                raise UnreadableError(f"{image}: {error}") from error
            raise

    def predict_many(
        self, images: Iterable[ImageSource], *, crops: bool | None = None, main_face: bool = False
    ) -> Iterator[Result]:
        """A result for each image, in order, as they are ready. Unreadable ones say so."""
        work = functools.partial(self._predict_chunk, crops=crops, main_face=main_face)
        size = 8 * BATCH if (self.crops if crops is None else crops) else 2
        for results in ordered_map(work, chunks(enumerate(images), size), self.threads):
            yield from results

    def classify(self, faces: list[np.ndarray]) -> Probabilities:
        """Run the model on faces that are already cut to its input."""
        parts = [self.model(np.stack(batch)) for batch in chunks(faces, BATCH)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _cut(self, image: np.ndarray, crops: bool | None, main_face: bool = False) -> Cut:
        crop = self.model.info.crop
        height, width = image.shape[:2]
        if self.crops if crops is None else crops:
            return [(0, 0, width, height)], [crop.fit(image)]
        found = self.detector(image)
        rows = [found.main_face(height, width)] if main_face and found else list(range(len(found)))
        return pixel_boxes(found.boxes[rows]), [crop.align(image, found.landmarks[i]) for i in rows]

    def _faces(self, boxes: list[Box], pixels: list[np.ndarray]) -> list[Face]:
        return describe(self.model.info, self.classify(pixels), boxes) if boxes else []

    def _predict_chunk(
        self, images: list[tuple[int, ImageSource]], crops: bool | None, main_face: bool
    ) -> list[Result]:
        boxes: list[Box] = []
        pixels: list[np.ndarray] = []
        outcomes: list[tuple[str, int, str | None]] = []
        for index, image in images:
            name = os.fspath(image) if isinstance(image, str | os.PathLike) else str(index)
            try:
                own_boxes, own_pixels = self._cut(load_image(image), crops, main_face)
            except UnreadableError as error:
                outcomes.append((name, 0, str(error)))
            else:
                boxes += own_boxes
                pixels += own_pixels
                outcomes.append((name, len(own_boxes), None))
        faces = iter(self._faces(boxes, pixels))
        return [Result(name, list(itertools.islice(faces, n)), why) for name, n, why in outcomes]
