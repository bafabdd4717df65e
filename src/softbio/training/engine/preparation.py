"""From a data set to the images, roles and crop of one run."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from softbio.core.errors import SoftbioError
from softbio.core.tasks import AGE, GENDER, Task, class_task
from softbio.data.faces import Cutter, Faces
from softbio.data.fingerprints import fingerprint_all
from softbio.data.framing import measure_crop
from softbio.data.reading import announce
from softbio.data.samples import Dataset, labelled_tasks, make_task
from softbio.data.splits import Entry, hold_out, reveal_labels
from softbio.faces.detector import Detector
from softbio.media.geometry import Crop
from softbio.training.config import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    entries: list[Entry]  # one for each row of `faces`
    tasks: tuple[Task, ...]
    cutter: Cutter
    faces: Faces
    skipped: list[tuple[str, str]]  # path, and why
    faults: int  # how many of those were unreadable, or missing from the user's own list


def prepare(
    dataset: Dataset,
    settings: Settings,
    size: int,
    needs_labels: bool,
    earlier: Sequence[dict[str, str]] = (),
) -> Prepared:
    """`earlier` is the stored split of a run that is being resumed."""
    announce(dataset)
    names = (
        list(dict.fromkeys(settings.tasks)) or labelled_tasks(dataset.samples) or ["gender", "age"]
    )
    for name in names:
        if name not in ("gender", "age"):
            class_task(name, set())  # refuses a forbidden task before any work is done
    prints, unreadable = fingerprint_all([sample.path for sample in dataset.samples])
    for path, why in list(unreadable.items())[:5]:
        log.warning("%s: %s", path, why)
    samples = [sample for sample in dataset.samples if sample.path in prints]
    marks = [prints[sample.path] for sample in samples]
    entries = hold_out(samples, marks, names, settings.test_share, settings.seed)
    paths = [entry.sample.path for entry in entries if entry.role == "unlabelled"]
    if len(paths) < 2:
        raise SoftbioError(f"only {len(paths)} readable images are left to train on")

    detector = Detector(settings.detector)
    if settings.align or settings.region != "face":
        cutter = Cutter(Crop.of_region(settings.region, size), detector)
    else:
        cutter = Cutter(measure_crop(paths, [prints[path] for path in paths], size, detector))
    faces = Faces(cutter, [sample.path for sample in samples], [mark.digest for mark in marks])
    # Another release or processor may judge a doubtful face otherwise; a run keeps its first verdict.
    used = {row["digest"] for row in earlier if row["role"] != "excluded"}
    kept = {row["digest"]: row["digest"] in used for row in earlier}
    faceless = {
        row
        for row, e in enumerate(entries)
        if e.role == "unlabelled" and not kept.get(e.digest.hex(), faces.found[row])
    }
    entries = [
        replace(e, role="excluded") if row in faceless else e for row, e in enumerate(entries)
    ]
    entries = reveal_labels(
        entries, names, settings.labels, settings.calibration_share, settings.seed
    )

    skipped = [*unreadable.items(), *((sample.path, "missing") for sample in dataset.missing)]
    skipped += [
        (e.sample.path, "no face" if row in faceless else "copy or subject of a held-out image")
        for row, e in enumerate(entries)
        if e.role == "excluded"
    ]
    roles = Counter(entry.role for entry in entries) + Counter(unreadable=len(unreadable))
    log.info("Images: %s", ", ".join(f"{count:,} {role}" for role, count in roles.most_common()))
    if roles["labelled"] + roles["unlabelled"] < 2:
        raise SoftbioError("no faces were found to train on; if the images are crops, drop --align")
    tasks = tuple(_task(name, entries, needs_labels) for name in names)
    faults = len(unreadable) + (0 if dataset.partial else len(dataset.missing))
    return Prepared(entries, tasks, cutter, faces, skipped, faults)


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
