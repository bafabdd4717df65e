"""Pictures in, faces out."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from softbio.core.errors import SoftbioError, UnreadableError
from softbio.core.files import PathLike
from softbio.core.threads import cores, ordered_map
from softbio.faces.detector import Detector
from softbio.faces.framing import Framer, compact
from softbio.faces.landmarks import Boxes, checked_corners, landmarks_in_boxes
from softbio.faces.results import Box, Face, Result, describe, pixel_boxes
from softbio.media.images import ImageSource, load_image
from softbio.media.picture import Picture
from softbio.runtime.model import BATCH, Probabilities, load_model, run_in_batches, stages


class _Cutout(NamedTuple):
    """A face that has been cut to the model's input, and where it was."""

    pixels: np.ndarray
    box: Box
    score: float | None = None
    view: np.ndarray | None = None  # what a cascade's slow model would see
    whole: np.ndarray | None = None  # of a crop that may need to be cut again


class Predictor:
    """Finds faces and estimates their apparent gender and age. Thread-safe and picklable.

    Args:
        model: `"default"`, `"tiny"`, `"large"`, a run folder, or a file that `train` or `export`
            wrote. By default, `"default"`.
        crops: Each image is already one face or eye region, so none is searched for.
        threads: How many pictures `predict_many` works on at once. By default, one for each core.
        detector: A YuNet ONNX file to use in place of the bundled detector.
        device: Where the model runs: `auto`, `cpu`, `cuda`, `coreml` or `openvino`.
        min_score: Leave out faces of which the detector is less sure than this, from 0 to 1.
            By default, the detector's own threshold.
        min_face: Leave out faces that are less than this many pixels tall.
    """

    def __init__(
        self,
        model: PathLike | None = None,
        *,
        crops: bool = False,
        threads: int | None = None,
        detector: PathLike | None = None,
        device: str = "auto",
        min_score: float | None = None,
        min_face: int = 0,
    ) -> None:
        if threads is not None and threads < 1:
            raise SoftbioError(f"threads must be at least 1, not {threads}")
        if min_score is not None and not 0 < min_score <= 1:
            raise SoftbioError(f"the least score must be above 0 and at most 1, not {min_score}")
        if not min_face >= 0:
            raise SoftbioError(f"the smallest face must be 0 or more pixels tall, not {min_face}")
        self.model = load_model(model, device)
        self.device = device
        self.crops = crops
        self.threads = threads or cores()
        self.min_score = min_score
        self.min_face = min_face
        self._detector_path = detector and os.path.abspath(detector)
        self._model_path = self.model.path.absolute()
        self._quick, self._cascade = stages(self.model)

    def __reduce__(self) -> tuple[Any, ...]:
        reopen = functools.partial(
            Predictor,
            crops=self.crops,
            threads=self.threads,
            detector=self._detector_path,
            device=self.device,
            min_score=self.min_score,
            min_face=self.min_face,
        )
        return reopen, (self._model_path,)

    @functools.cached_property
    def detector(self) -> Detector:
        """The face detector, which is opened on first use."""
        if self.model.info.crop.landmarks is None:
            raise SoftbioError(
                f"{self.model.path} learned from crops that do not all show a whole face in the same "
                "position, so it cannot be used on photos; give it such crops, with --crops"
            )
        return Detector(self._detector_path, self.min_score)

    @functools.cached_property
    def _framer(self) -> Framer:
        return Framer(self._quick.info.crop)

    def predict(
        self,
        image: ImageSource,
        *,
        crops: bool | None = None,
        bgr: bool = False,
        boxes: Boxes | None = None,
    ) -> list[Face]:
        """Estimate the faces in one picture.

        Args:
            image: A path, bytes, an open file, a PIL image or an array.
            crops: Overrides the predictor's `crops` for this call.
            bgr: An array's channels are blue, green, red, as OpenCV gives them.
            boxes: Faces that another detector found, each as `(x, y, width, height)` in pixels.
                They are aligned as softbio's own are, and no others are reported.

        Returns:
            The faces, left to right. With `boxes`, one for each box, in the same order.

        Raises:
            UnreadableError: The picture cannot be decoded.
        """
        try:
            picture = _picture(image, bgr)
        except UnreadableError as error:
            if isinstance(image, str | os.PathLike):
                raise UnreadableError(f"{image}: {error}") from error
            raise
        if boxes is None:
            return self._describe(self._cut(picture, crops))
        if self.crops if crops is None else crops:
            raise SoftbioError("a crop is already one face; give either crops=True or boxes")
        return self._describe(self._cut_boxes(picture, boxes))

    def predict_many(
        self,
        images: Iterable[ImageSource],
        *,
        crops: bool | None = None,
        bgr: bool = False,
        main_face: bool = False,
    ) -> Iterator[Result]:
        """Estimate the faces in many pictures, on all of the predictor's threads.

        Args:
            images: Anything that `predict` takes, in a list or a generator of any length.
            crops: Overrides the predictor's `crops` for this call.
            bgr: Arrays' channels are blue, green, red, as OpenCV gives them.
            main_face: Keep only each picture's largest and most central face.

        Returns:
            A result for each picture, in order, as they are ready. An unreadable one says so.
        """
        if isinstance(images, str | bytes | os.PathLike):
            raise TypeError("predict_many takes a list of pictures; for a folder, softbio.predict")
        work = functools.partial(self._predict_chunk, crops=crops, bgr=bgr, main_face=main_face)
        # A thread's share must outweigh the cost of handing it over, and crops are quick.
        size = 8 * BATCH if (self.crops if crops is None else crops) else 2
        for results in ordered_map(work, itertools.batched(enumerate(images), size), self.threads):
            yield from results

    def classify(self, faces: list[np.ndarray]) -> Probabilities:
        """Run the model on faces that are already cut to its input.

        Args:
            faces: At least one uint8 RGB array, of the size that `model.info.crop` gives.

        Returns:
            For each task, an array of probabilities, `[faces, classes]`.
        """
        return run_in_batches(self.model, faces)

    def _cut(self, picture: Picture, crops: bool | None, main_face: bool = False) -> list[_Cutout]:
        height, width = picture.height, picture.width
        if self.crops if crops is None else crops:
            info, pixels = self.model.info, picture.pixels()
            whole = compact(pixels) if info.recuts else None
            view = info.crop.fit(pixels) if self._cascade else None
            face = self._quick.info.crop.fit(pixels)
            return [_Cutout(face, (0, 0, width, height), view=view, whole=whole)]
        detections = self.detector(picture)
        boxes, scores = pixel_boxes(detections.boxes), detections.scores.tolist()
        indices = (
            [detections.main_face(height, width)] if main_face and boxes else range(len(boxes))
        )
        return [
            self._align(picture, detections.landmarks[index], boxes[index], scores[index])
            for index in indices
            if boxes[index][3] >= self.min_face
        ]

    def _cut_boxes(self, picture: Picture, boxes: Boxes) -> list[_Cutout]:
        corners = checked_corners(boxes, picture.height, picture.width)
        landmarks = landmarks_in_boxes(self.detector, picture, corners)
        return [
            self._align(picture, points, box)
            for points, box in zip(landmarks, pixel_boxes(corners), strict=True)
        ]

    def _align(
        self, picture: Picture, landmarks: np.ndarray, box: Box, score: float | None = None
    ) -> _Cutout:
        face, view = picture.align(self._quick.info.crop, landmarks), None
        if self._cascade:
            crop = self._cascade.crop_for(landmarks, picture.height, picture.width)
            view = picture.align(crop, landmarks)
        return _Cutout(face, box, score, view)

    def _recut(self, cutouts: Sequence[_Cutout]) -> list[_Cutout]:
        """A careless crop is cut again, as a face in a photo is."""
        faces, boxes, _, _, wholes = zip(*cutouts, strict=True)
        recut = list(cutouts)
        for index, landmarks in self._framer.careless(faces, wholes).items():
            recut[index] = self._align(Picture(wholes[index]), landmarks, boxes[index])
        return recut

    def _describe(self, cutouts: Sequence[_Cutout]) -> list[Face]:
        if not cutouts:
            return []
        if cutouts[0].whole is not None:
            cutouts = self._recut(cutouts)
        faces, boxes, scores, views, _ = zip(*cutouts, strict=True)
        answers = run_in_batches(self._quick, faces)
        if self._cascade:
            answers = self._cascade.reconsider(views, answers)
        return describe(self.model.info, answers, boxes, scores=scores)

    def _predict_chunk(
        self,
        images: Sequence[tuple[int, ImageSource]],
        crops: bool | None,
        bgr: bool,
        main_face: bool,
    ) -> list[Result]:
        """The faces of several pictures go through the model together."""
        cutouts: list[_Cutout] = []
        outcomes: list[tuple[str, int, str | None]] = []  # source, number of faces, error
        for index, image in images:
            source = os.fspath(image) if isinstance(image, str | os.PathLike) else str(index)
            try:
                in_picture = self._cut(_picture(image, bgr), crops, main_face)
            except UnreadableError as error:
                outcomes.append((source, 0, str(error)))
            else:
                cutouts += in_picture
                outcomes.append((source, len(in_picture), None))
        faces = iter(self._describe(cutouts))
        return [
            Result(source, list(itertools.islice(faces, count)), error)
            for source, count, error in outcomes
        ]


PredictorLike = Predictor | PathLike | None


def as_predictor(predictor: PredictorLike) -> Predictor:
    """What a caller gave for `predictor`: one, a model's name or path, or None for the default."""
    if isinstance(predictor, Predictor):
        return predictor
    if predictor is None or isinstance(predictor, str | os.PathLike):
        return Predictor(predictor)
    raise TypeError(
        f"expected a softbio.Predictor, or a model's name or path, not {type(predictor).__name__}"
    )


def _picture(image: ImageSource, bgr: bool) -> Picture:
    return Picture(to_rgb(image, bgr) if bgr and isinstance(image, np.ndarray) else image)


def to_rgb(image: ImageSource, bgr: bool) -> np.ndarray:
    """`load_image`, where an array may hold blue, green, red. Files know their own order."""
    pixels = load_image(image)
    if bgr and isinstance(image, np.ndarray):
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    return pixels
