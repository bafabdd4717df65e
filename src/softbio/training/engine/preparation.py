"""Cut the surveyed images to the model's input, and settle each one's role."""

import logging
import statistics
from collections import Counter
from dataclasses import dataclass, replace

from softbio.core.errors import SoftbioError
from softbio.core.tasks import AGE, GENDER, Task
from softbio.data.crops import CropCache, FaceCropper
from softbio.data.framing import measure_crop
from softbio.data.samples import make_task
from softbio.data.splits import TRAINING, Entry, reveal_labels
from softbio.faces.detector import Detector
from softbio.media.geometry import Crop
from softbio.training.config import Config
from softbio.training.engine.survey import Survey

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    entries: list[Entry]  # one for each of the crops
    tasks: tuple[Task, ...]
    cropper: FaceCropper
    crops: CropCache
    skipped: list[tuple[str, str]]  # path, and why


def prepare(survey: Survey, config: Config, needs_labels: bool) -> Prepared:
    settings, entries = config.settings, survey.entries
    cropper = _cropper(survey, config)
    crops = CropCache(cropper, [e.sample.path for e in entries], [e.digest for e in entries])
    faceless = {i for i, e in enumerate(entries) if e.role in TRAINING and not crops.has_face[i]}
    if not survey.roles_are_final:
        entries = [
            replace(e, role="excluded") if i in faceless else e for i, e in enumerate(entries)
        ]
        calibration_share = settings.calibration_share or 0
        entries = reveal_labels(
            entries, survey.task_names, settings.labels, calibration_share, settings.seed
        )
    elif faceless:  # another release or processor may judge a doubtful face otherwise
        log.warning("%s faces that the run began with are now missed, and left out", len(faceless))

    roles = Counter(entry.role for entry in entries)
    log.info("Images: %s", ", ".join(f"{count:,} {role}" for role, count in roles.most_common()))
    if len(survey.training_paths) - len(faceless) < 2:
        raise SoftbioError(
            "no faces were found to train on; if the images are crops, give --no-align"
        )
    excluded = [
        (e.sample.path, "no face" if i in faceless else "copy or subject of a held-out image")
        for i, e in enumerate(entries)
        if e.role == "excluded"
    ]
    tasks = tuple(_task(name, entries, needs_labels) for name in survey.task_names)
    return Prepared(entries, tasks, cropper, crops, survey.skipped + excluded)


def _cropper(survey: Survey, config: Config) -> FaceCropper:
    detector = Detector(config.settings.detector)
    if config.align:
        return FaceCropper(Crop.of_region(config.settings.region, config.size), detector)
    paths, fingerprints = survey.training_paths, survey.training_fingerprints
    shape: int | Crop = config.size
    if config.recipe.stretch:  # the network squeezes the image, so none of it may be cut off
        ratio = statistics.median(image.width / image.height for image in fingerprints)
        shape = Crop(round(config.size / min(ratio, 1)), round(config.size * max(ratio, 1)))
    return FaceCropper(measure_crop(paths, fingerprints, shape, detector))


def _task(name: str, entries: list[Entry], needs_labels: bool) -> Task:
    samples = [entry.sample for entry in entries if entry.role in ("labelled", "calibration")]
    task = make_task(name, samples)
    seen = {label for sample in samples if (label := sample.label(name))}
    if not seen and needs_labels:
        raise SoftbioError(f"no training image has a {name} label; the default method needs none")
    if len(seen) == 1 and (task != AGE or needs_labels):
        cure = ", or pass --labels 0" if task == GENDER and not needs_labels else ""
        raise SoftbioError(f"every {name} label is '{seen.pop()}'; label another class too{cure}")
    return task
