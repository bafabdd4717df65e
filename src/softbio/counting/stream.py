"""`predict`: results for any mix of pictures and videos, as they come."""

import contextlib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from softbio.core.errors import SoftbioError, UnreadableError
from softbio.core.files import PathLike
from softbio.core.progress import track
from softbio.core.threads import ordered_map
from softbio.counting.places import Place, PlaceLike, choose_place
from softbio.faces.drawing import draw_faces, save_picture
from softbio.faces.predictor import Predictor, PredictorLike, as_predictor
from softbio.faces.results import Result
from softbio.media.images import load_image
from softbio.media.sources import IMAGE_SUFFIXES, VIDEO_SUFFIXES, expand, is_video, public_name

Sources = PathLike | int | Sequence[PathLike | int]
_SUFFIX = ".softbio"  # marks our own pictures, so that they never replace or pass for a user's


def as_list(sources: Sources) -> list[str]:
    many = [sources] if isinstance(sources, str | os.PathLike | int) else sources
    return [str(source) for source in many]


def find_sources(sources: Sources) -> list[str]:
    """Every picture, video, camera and address that `sources` name, less annotated copies."""
    named = as_list(sources)
    paths, wanted = expand(named, IMAGE_SUFFIXES + VIDEO_SUFFIXES), set(named)
    return [p for p in paths if p in wanted or not os.path.splitext(p)[0].endswith(_SUFFIX)]


def predict(
    sources: Sources,
    predictor: PredictorLike = None,
    *,
    annotate: PathLike | None = None,
    line: PlaceLike = None,
    zone: PlaceLike = None,
    ca_file: PathLike | None = None,
) -> Generator[Result]:
    """Find and judge the faces in pictures and videos, as `softbio predict` does.

    Args:
        sources: Files, folders, globs, cameras' indices and addresses: one, or a list.
        predictor: A `Predictor` or a model's name.
        annotate: A folder to write a copy of each source to, with its faces drawn.
        line: A line to draw on annotated video with its running totals, as for `count`.
        zone: Or a zone.
        ca_file: A PEM file of certificates to trust for `rtsps` and `https`.

    Returns:
        A result for each picture and each video frame, as they are ready.
    """
    place = choose_place(line, zone)
    return results(find_sources(sources), as_predictor(predictor), annotate, place, ca_file)


def results(
    paths: list[str],
    predictor: Predictor,
    annotate: PathLike | None,
    place: Place | None = None,
    ca_file: PathLike | None = None,
) -> Generator[Result]:
    """`predict` for what `find_sources` gave. A wrong call fails here, before any result."""
    has_video = any(map(is_video, paths))
    if predictor.crops and has_video:
        raise SoftbioError("--crops is for pictures; leave it out for video")
    if place and not (annotate and has_video):
        raise SoftbioError(
            "predict draws a line or zone on video, with --annotate; for totals, use softbio count"
        )
    if not predictor.crops:
        predictor.detector  # noqa: B018 (a model that cannot be aligned fails before any output)
    targets = _targets(paths, Path(annotate)) if annotate else {}
    return _results(paths, predictor, targets, place, ca_file)


def _results(
    sources: list[str],
    predictor: Predictor,
    targets: dict[str, Path],
    place: Place | None,
    ca_file: PathLike | None,
) -> Generator[Result]:
    for video, group in itertools.groupby(sources, is_video):
        paths = list(group)
        if video:
            for path in paths:
                yield from _video(path, predictor, targets.get(path), place, ca_file)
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


def _video(
    source: str,
    predictor: Predictor,
    target: Path | None,
    place: Place | None,
    ca_file: PathLike | None,
) -> Iterator[Result]:
    # PyAV takes longer to import than a photo takes to predict.
    from softbio.counting.counter import Counter
    from softbio.counting.overlay import draw_place
    from softbio.media.video import Video
    from softbio.media.video_writer import VideoWriter

    video = Video(source, predictor.threads, ca_file=ca_file)
    counter = Counter(predictor, place=place, live=False)
    with contextlib.ExitStack() as stack:
        writer = target and stack.enter_context(contextlib.closing(VideoWriter(target)))
        frames = stack.enter_context(contextlib.closing(iter(video)))
        try:
            for frame in track(frames, video.name):
                counter.update(frame)
                faces = counter.faces()
                if writer:
                    canvas = frame.image.copy()
                    if place:
                        draw_place(canvas, place, counter.running)
                    draw_faces(canvas, faces)
                    writer.write(frame.time, canvas)
                yield Result(video.name, faces, time=frame.time)
        except UnreadableError as error:
            yield Result(video.name, [], str(error))


def _targets(sources: list[str], folder: Path) -> dict[str, Path]:
    files = {source: os.path.abspath(source) for source in sources if os.path.isfile(source)}
    names = relative_names(list(files.values()))
    targets = {}
    for index, source in enumerate(sources):
        if source in files:
            name = names[files[source]]
        else:
            name = f"{index}-" + re.sub(r"\W+", "-", public_name(source))[:80]
        targets[source] = folder / f"{name}{_SUFFIX}{'.mp4' if is_video(source) else '.jpg'}"
    return targets


def relative_names(files: list[str]) -> dict[str, str]:
    """Each file's place below the folder that they share, so that equal names do not collide.

    Two Windows drives share no folder, so there each drive's files go below its name.
    """
    by_drive = defaultdict(list)
    for file in files:
        by_drive[os.path.normcase(os.path.splitdrive(file)[0])].append(file)
    names: dict[str, str] = {}
    for drive, paths in by_drive.items():
        root = os.path.commonpath([os.path.dirname(path) for path in paths])
        prefix = re.sub(r"\W+", "-", drive).strip("-") if len(by_drive) > 1 else ""
        names |= {path: os.path.join(prefix, os.path.relpath(path, root)) for path in paths}
    return names
