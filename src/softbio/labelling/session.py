"""One sitting at the label page: the images on show, the answers, and the probe behind them."""

import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike
from softbio.core.tasks import AGE, Task
from softbio.data.samples import Sample
from softbio.data.splits import HELD_OUT
from softbio.evaluation.intervals import mean_interval
from softbio.labelling.background import Background
from softbio.labelling.label_file import Answer, LabelFile
from softbio.labelling.pool import Pool, choose_cropper, shuffled
from softbio.labelling.questions import read_answer
from softbio.media.sources import walk

if TYPE_CHECKING:
    from softbio.labelling.choosing import Chooser

PAGE = 12  # images at a time
BLIND = 3  # of them are drawn at random, and shown with no guess
MOST_BLIND = 1000  # enough to know an accuracy to about two points
MOST_IMAGES = 40_000  # that one sitting draws from; their features take 120 MB
_LEAST_SCORED = 5  # an interval from fewer blind answers says nothing


class Card(TypedDict):
    """An image on the page."""

    id: int
    name: str
    blind: bool
    guess: str | None  # in a second look, what the other labels suggest
    label: str | None  # what the file holds
    skipped: bool


class Score(TypedDict):
    """The probe's accuracy, or its mean error in years, on the blind answers."""

    value: float
    interval: list[float]
    n: int


class Status(TypedDict):
    images: int
    described: int  # how many have their features, or need none
    labelled: int
    counts: dict[str, int]  # by class; for age, by band
    score: Score | None
    suspects: int
    can_undo: bool
    problem: str | None


@dataclass(frozen=True)
class Page:
    indices: list[int]
    blind: frozenset[int] = frozenset()
    guesses: Mapping[int, str] = field(default_factory=dict)
    review: bool = False


@dataclass(frozen=True)
class _Step:
    """What it takes to undo one action."""

    page: Page
    answers: Mapping[str, Answer]
    skipped: frozenset[int]


class Session:
    """Safe to call from many threads. Guesses need `with session.background.running()`.

    Args:
        folder: The images to label.
        output: The label file, which may hold labels already.
    """

    def __init__(self, folder: PathLike, output: PathLike) -> None:
        self.folder = os.path.abspath(folder)
        if not os.path.isdir(self.folder):
            raise SoftbioError(f"{folder} is not a folder")
        self.file = LabelFile(output)
        if not (images := shuffled(filter(_fits_in_a_cell, walk(self.folder)))):
            raise SoftbioError(f"{folder} holds no images")
        del images[MOST_IMAGES:]
        # The blind images are set apart before anything is known of them. Drawn later from
        # whatever had not been chosen, they would be the easy ones.
        self._blind_count = min(len(images) * BLIND // PAGE, MOST_BLIND)
        self._offered_count = len(images)
        self.pool = Pool(list(dict.fromkeys([*images, *self.file.samples])), choose_cropper(images))
        self._index_of = {path: index for index, path in enumerate(self.pool.paths)}
        self.task: Task | None = None
        self.page = Page([])
        self.background = Background(self.pool, self._needing_features, self._refit)
        self._lock = threading.RLock()
        self._random = np.random.default_rng(0)
        self._chooser: Chooser | None = None
        self._skipped: frozenset[int] = frozenset()
        self._reviewed: set[int] = set()
        self._history: list[_Step] = []

    def begin(self, task: Task) -> None:
        """Start asking about `task`."""
        with self._lock:
            self.task, self._history, self._reviewed = task, [], set()
            self._skipped, self.page = frozenset(), Page([])
            self.pool.study([task.name])
            self.turn_page()

    def turn_page(self, review: bool = False) -> None:
        """Refit the probe, and show new images; with `review`, the labels that look wrong."""
        with self._lock:
            if review and self.page.review:
                self._reviewed.update(self.page.indices)
            self.file.refresh()
            self._refit()
            if review:
                suspects = self._suspects()
                self.page = Page(list(suspects)[:PAGE], guesses=suspects, review=True)
            else:
                self.page = self._new_page()

    def answer(self, labels: Mapping[int, str]) -> None:
        """Save labels, by card. They are on disk when this returns."""
        with self._lock:
            task = self._current_task()
            self.file.refresh()
            before, after = {}, {}
            for index, text in labels.items():
                path = self._path_on_page(index)
                before[path] = earlier = self.file.answer(path, task.name)
                picked = "random" if index in self.page.blind else "chosen"
                keeps = self.page.review or earlier.picked == "chosen"
                after[path] = Answer(read_answer(task, text), earlier.picked if keeps else picked)
            self.file.save(task.name, after)
            self._history.append(_Step(self.page, before, self._skipped))
            self._skipped -= set(labels)
            if self.page.review:
                self._reviewed.update(labels)

    def skip(self, index: int) -> None:
        """Pass over a card for this sitting. A label that it has is taken back."""
        with self._lock:
            task, path = self._current_task().name, self._path_on_page(index)
            earlier = self.file.answer(path, task)
            if earlier.label:
                self.file.save(task, {path: Answer(None, earlier.picked)})
            self._history.append(
                _Step(self.page, {path: earlier} if earlier.label else {}, self._skipped)
            )
            self._skipped |= {index}

    def undo(self) -> None:
        """Take back the last answer, confirmation or skip, and show the page that it was on."""
        with self._lock:
            if self._history:
                step = self._history[-1]
                if step.answers:
                    self.file.save(self._current_task().name, step.answers)
                self.page, self._skipped = step.page, step.skipped
                self._history.pop()

    def cards(self) -> list[Card]:
        with self._lock:
            return [self._card(index) for index in self.page.indices]

    def status(self) -> Status:
        with self._lock:
            task = self.task
            samples = self.file.samples.values()
            counts = Counter(filter(None, (s.stratum(task.name) for s in samples if task)))
            return {
                "images": len(self.pool.paths),
                "described": int((self.pool.described | self.pool.dropped).sum()),
                "labelled": counts.total(),
                "counts": dict(counts),
                "score": self._score(),
                "suspects": len(self._suspects()),
                "can_undo": bool(self._history),
                "problem": self.background.problem,
            }

    def _card(self, index: int) -> Card:
        path = self.pool.paths[index]
        return {
            "id": index,
            "name": path.removeprefix(self.folder + os.sep),
            "blind": index in self.page.blind,
            "guess": self.page.guesses.get(index),
            "label": self.file.answer(path, self._current_task().name).label,
            "skipped": index in self._skipped,
        }

    def _current_task(self) -> Task:
        if not self.task:
            raise SoftbioError("choose a task first")
        return self.task

    def _path_on_page(self, index: int) -> str:
        if index not in self.page.indices:
            raise SoftbioError("that image is no longer on show, as another window has moved on")
        return self.pool.paths[index]

    def _labelled(self) -> Iterator[tuple[int, Sample, str]]:
        """The index, sample and label of each image of the pool that has a label."""
        task = self._current_task()
        for path, sample in self.file.samples.items():
            label = sample.label(task.name)
            # Another program may have added images or classes since this sitting began.
            if label and path in self._index_of and (task == AGE or label in task.classes):
                yield self._index_of[path], sample, label

    def _labels(self, blind: bool) -> dict[int, str]:
        """By index, the described images' labels: those that score the probe, or that fit it."""
        return {
            index: label
            for index, sample, label in self._labelled()
            if _is_blind(sample) == blind and self.pool.described[index]
        }

    def _refit(self) -> None:
        with self._lock:
            self._chooser = None
            if self.task and self.pool.features is not None:
                from softbio.labelling.choosing import Chooser

                chooser = Chooser(self.task, self.pool.features, self._labels(blind=False))
                self._chooser = chooser if chooser.fitted else None

    def _score(self) -> Score | None:
        if not self._chooser or len(labels := self._labels(blind=True)) < _LEAST_SCORED:
            return None
        marks = self._chooser.marks(labels)
        samples = (self.file.samples[self.pool.paths[index]] for index in labels)
        subjects = np.array([sample.subject or sample.path for sample in samples])
        return {
            "value": float(marks.mean()),
            "interval": mean_interval(marks, subjects),
            "n": len(marks),
        }

    def _suspects(self) -> dict[int, str]:
        """Never the blind ones: correcting only those that the probe disputes would flatter it."""
        suspects = self._chooser.suspects() if self._chooser else {}
        return {index: guess for index, guess in suspects.items() if index not in self._reviewed}

    def _new_page(self) -> Page:
        task, indices = self._current_task(), np.arange(len(self.pool.paths))
        free, set_apart = indices < self._offered_count, indices < self._blind_count
        for path, sample in self.file.samples.items():
            if (index := self._index_of.get(path)) is not None:
                free[index] &= not sample.label(task.name)
                if sample.picked or _is_blind(sample):
                    set_apart[index] = _is_blind(sample)
        free[list(self._skipped)] = False
        blind = self.pool.first_usable(free & set_apart, BLIND)
        guesses = {}
        if self._chooser:
            candidates = np.flatnonzero(free & ~set_apart & self.pool.described)
            doubtful = self._chooser.choose(candidates, PAGE - len(blind), self._random)
            guesses = dict(zip(doubtful, self._chooser.guess(doubtful), strict=True))
            free[doubtful] = False
        # Like guesses lie side by side, where the odd one out is easy to see.
        chosen = sorted(guesses, key=lambda index: guesses[index].zfill(3))
        chosen += self.pool.first_usable(free & ~set_apart, PAGE - len(blind) - len(chosen))
        if len(blind) + len(chosen) < PAGE:  # the others have run out
            blind = self.pool.first_usable(free & set_apart, PAGE - len(chosen))
        return Page([*blind, *chosen], frozenset(blind), guesses)

    def _needing_features(self) -> list[int]:
        with self._lock:
            labelled = [index for index, _, _ in self._labelled()] if self.task else []
            return list(dict.fromkeys([*labelled, *self.page.indices]))


def _is_blind(sample: Sample) -> bool:
    return sample.picked == "random" or sample.split in HELD_OUT


def _fits_in_a_cell(path: str) -> bool:
    """A name with a line break, or with bytes that are not text, could not be read back."""
    return not any(c in "\r\n" or "\ud800" <= c <= "\udfff" for c in path)
