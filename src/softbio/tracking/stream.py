"""`predict`: results for any mix of pictures and videos, as they come."""

import contextlib
import itertools
import os
import re
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

import numpy as np

from softbio.core.errors import SoftbioError, UnreadableError
from softbio.core.files import PathLike
from softbio.core.progress import track
from softbio.core.threads import ordered_map
from softbio.faces.drawing import draw, save_picture
from softbio.faces.predictor import Predictor
from softbio.faces.results import Result
from softbio.media.images import load_image
from softbio.media.sources import IMAGE_SUFFIXES, VIDEO_SUFFIXES, expand, is_video, public_name

Sources = PathLike | int | Sequence[PathLike | int]
_SUFFIX = ".softbio"  # marks our own pictures, so that they never replace or pass for a user's


def find_sources(sources: Sources) -> list[str]:
    many = [sources] if isinstance(sources, str | os.PathLike | int) else sources
    found = expand(many, IMAGE_SUFFIXES + VIDEO_SUFFIXES)
    named = set(many)
    return [s for s in found if s in named or not os.path.splitext(s)[0].endswith(_SUFFIX)]


def predict(
    sources: Sources, predictor: Predictor | None = None, *, annotate: PathLike | None = None
) -> Generator[Result, None, None]:
    """A result for each picture and each video frame in files, folders, globs, cameras and URLs.

    With `annotate`, a copy of each with its faces drawn is written below that folder.
    """
    return results(find_sources(sources), predictor or Predictor(), annotate)


def results(
    found: list[str], predictor: Predictor, annotate: PathLike | None
) -> Generator[Result, None, None]:
    if predictor.crops and any(map(is_video, found)):
        raise SoftbioError("--crops is for pictures; leave it out for video")
    if not predictor.crops:
        predictor.detector  # noqa: B018 (a model that cannot be aligned fails before any output)
    return _results(found, predictor, _targets(found, Path(annotate)) if annotate else {})


def _results(
    found: list[str], predictor: Predictor, targets: dict[str, Path]
) -> Generator[Result, None, None]:
    for video, group in itertools.groupby(found, is_video):
        paths = list(group)
        if video:
            for path in paths:
                yield from _video(path, predictor, targets.get(path))
            continue
        answers = predictor.predict_many(paths)
        if targets:
            answers = ordered_map(
                lambda r: _annotated(r, targets[r.source]), answers, predictor.threads
            )
        yield from track(answers, "Predicting", len(paths))


def _annotated(result: Result, target: Path) -> Result:
    if not result.error:
        save_picture(target, load_image(result.source), result.faces)
    return result


def _video(source: str, predictor: Predictor, target: Path | None) -> Iterator[Result]:
    # PyAV takes longer to import than a photo takes to predict.
    from softbio.media.video import Video
    from softbio.media.video_writer import VideoWriter
    from softbio.tracking.tracker import Tracker

    video, tracker = Video(source, predictor.threads), Tracker(predictor)
    with contextlib.ExitStack() as stack:
        writer = target and stack.enter_context(contextlib.closing(VideoWriter(target)))
        frames = stack.enter_context(contextlib.closing(iter(video)))
        try:
            for frame in track(frames, video.name):
                tracker.update(frame)
                faces = tracker.faces(frame.time)
                if writer:
                    picture = np.asarray(draw(frame.image, faces)) if faces else frame.image
                    writer.write(frame.time, picture)
                yield Result(video.name, faces, time=frame.time)
        except UnreadableError as error:
            yield Result(video.name, [], str(error))


def _targets(sources: list[str], folder: Path) -> dict[str, Path]:
    """Files keep their place below the folder that they share, so equal names do not collide."""
    files = {source: os.path.abspath(source) for source in sources if os.path.isfile(source)}
    root = os.path.commonpath([os.path.dirname(path) for path in files.values()]) if files else ""
    targets = {}
    for index, source in enumerate(sources):
        if source in files:
            name = os.path.relpath(files[source], root)
        else:
            name = f"{index}-" + re.sub(r"\W+", "-", public_name(source))[:80]
        targets[source] = folder / f"{name}{_SUFFIX}{'.mp4' if is_video(source) else '.jpg'}"
    return targets
