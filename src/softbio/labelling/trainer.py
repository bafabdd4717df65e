"""Train on a label file in the background, and say how far it has got."""

import itertools
import logging
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from softbio.core import progress
from softbio.core.errors import SoftbioError, first_line
from softbio.data.samples import Dataset
from softbio.evaluation.results import task_scores
from softbio.evaluation.scoring import evaluate
from softbio.evaluation.wording import measures
from softbio.labelling.session import Session
from softbio.runs.folder import RunFolder
from softbio.runtime.model import Model

REPORT = "report.html"
log = logging.getLogger(__name__)


class Training(TypedDict):
    """The latest training, as the page shows it."""

    state: Literal["none", "running", "done", "failed", "stopped"]
    messages: list[str]
    stage: NotRequired[str]
    share: NotRequired[float | None]  # of the stage that is done
    seconds_left: NotRequired[float | None]  # of the stage
    error: NotRequired[str]
    run: NotRequired[str]
    megabytes: NotRequired[float]
    crops: NotRequired[bool]  # whether `predict` needs --crops
    scores: NotRequired[list[list[str]]]  # a name and a value; absent without test images
    warnings: NotRequired[list[str]]


class _Stopped(BaseException):
    """Raised in the training's thread, as Ctrl-C is in the main one."""


class _Messages(logging.Handler):
    """Collects what the thread that made it logs."""

    def __init__(self, messages: list[str]) -> None:
        super().__init__()
        self._messages, self._thread = messages, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._messages.append(record.getMessage())


class Trainer:
    """Runs `train` on a session's labels, one run at a time, each in a new folder.

    Args:
        session: Whose label file, folder and task to train on.
        options: Further keywords for `train`.
    """

    def __init__(self, session: Session, options: Mapping[str, Any] | None = None) -> None:
        self._session, self._options = session, options or {}
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread: threading.Thread | None = None
        self.status: Training = {"state": "none", "messages": []}
        self.run: RunFolder | None = None  # the last that finished

    def start(self) -> None:
        with self._lock:
            task = self._session.task
            if self.status["state"] == "running":
                raise SoftbioError("a training is already running")
            if not task or len(self._session.status()["counts"]) < 2:
                raise SoftbioError("label some images first, of at least two classes or ages")
            runs = self._session.file.path.parent / "runs"
            folders = (runs / f"{task.name}-{number}" for number in itertools.count(1))
            out = next(folder for folder in folders if not folder.exists())
            self.status = {"state": "running", "messages": [], "stage": "Starting", "run": str(out)}
            self._stop.clear()
            self._thread = threading.Thread(target=self._work, args=(task.name, out), daemon=True)
            self._thread.start()

    def stop(self, wait: float = 0) -> None:
        """End the training at its next step, and wait up to `wait` seconds for that."""
        self._stop.set()
        if self._thread:
            self._thread.join(wait)

    def _work(self, task: str, out: Path) -> None:
        status, messages = self.status, _Messages(self.status["messages"])
        logging.getLogger("softbio").addHandler(messages)
        progress.display.set(self._follow)
        try:
            from softbio.training.run import train

            data, pool = self._session.file.path, self._session.folder
            with self._session.background.paused():
                train(data, unlabeled=pool, task=task, out=out, **self._options)
            self._report(RunFolder(out), task)
            status["state"] = "done"
        except _Stopped:
            status["state"] = "stopped"
        except Exception as error:  # the page is the only place where the user is looking
            if not isinstance(error, SoftbioError | OSError):
                log.exception("The training failed")
            status["error"], status["state"] = first_line(error), "failed"
        finally:
            logging.getLogger("softbio").removeHandler(messages)

    def _report(self, run: RunFolder, task: str) -> None:
        crops = not Model(run.model_file).info.training["aligned"]
        held_out = [record.sample() for record in run.read_split() if record.held_out]
        if any(sample.label(task) for sample in held_out):
            report = run.path / REPORT
            summary = evaluate(Dataset("run", held_out), run, crops=crops, report=report)
            self.status["scores"] = measures(task, [task_scores(summary, task)])
        self.status["warnings"] = run.read_metrics()["warnings"]
        self.status["megabytes"], self.status["crops"] = run.model_file.stat().st_size / 1e6, crops
        self.run = run

    def _follow(self, items: Iterable[Any], what: str, total: int | None) -> Iterator[Any]:
        began = time.monotonic()
        self.status.update({"stage": what, "share": None, "seconds_left": None})
        for done, item in enumerate(items, 1):
            if self._stop.is_set():
                raise _Stopped
            yield item
            if total:
                left = (time.monotonic() - began) * (total - done) / done
                self.status.update({"stage": what, "share": done / total, "seconds_left": left})
        self.status.update({"stage": "Working", "share": None, "seconds_left": None})
