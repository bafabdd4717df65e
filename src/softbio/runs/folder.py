"""`RunFolder`: the one place that knows which files a run has, and how they are written."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from softbio.core.errors import SoftbioError
from softbio.core.files import PathLike, write_json
from softbio.core.tables import read_csv, write_csv
from softbio.data.splits import Entry
from softbio.runs.metrics import Metrics
from softbio.runs.migrations import FORMAT, migrate
from softbio.runs.split import COLUMNS, SplitRecord
from softbio.runtime.sidecar import exported_from


class RunFolder:
    """The folder of one training run. Making one of these reads and writes nothing.

    Args:
        path: The folder, which need not exist yet.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.model_file = self.path / "model.onnx"
        self.settings_file = self.path / "settings.json"
        self.split_file = self.path / "split.csv"
        self.skipped_file = self.path / "skipped.csv"
        self.metrics_file = self.path / "metrics.json"
        self.log_file = self.path / "log.csv"
        self.curves_file = self.path / "curves.png"
        self.checkpoint_file = self.path / "checkpoint.safetensors"
        self.teacher_file = self.path / "teacher.safetensors"
        self.export_folder = self.path / "export"

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @classmethod
    def of_model(cls, model: PathLike) -> RunFolder | None:
        """The run that a model file lies in or was exported from; None if there is none."""
        parent = Path(model).resolve().parent
        places = [exported_from(Path(model)), parent]
        if parent == cls(parent.parent).export_folder:  # earlier exports did not name their run
            places.append(parent.parent)
        return next((run for run in map(cls, filter(None, places)) if run._has_split()), None)

    @property
    def begun(self) -> bool:
        return self.settings_file.exists()

    @property
    def finished(self) -> bool:
        return self.metrics_file.exists() and self.model_file.exists()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Be the only one to write here. A folder that is left empty is removed again.

        The system frees the lock when its process dies, so a killed run can be resumed at once.
        """
        from filelock import FileLock, Timeout

        if self.path.is_file():
            raise SoftbioError(f"{self} already exists; choose another --out")
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout as error:
            raise SoftbioError(
                f"another training is writing to {self}; wait for it, or choose another --out"
            ) from error
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove an open file, and does so on release
                Path(lock.lock_file).unlink()
            lock.release()
            if is_new:
                with suppress(OSError):
                    self.path.rmdir()

    def read_settings(self) -> dict[str, Any]:
        """What `write_settings` was given, whichever release wrote it, in today's form."""
        if not self.begun:
            raise SoftbioError(f"{self} is not a run folder: it has no {self.settings_file.name}")
        with _reading(self.settings_file):
            stored = json.loads(self.settings_file.read_text(encoding="utf-8"))
            if stored["format"] > FORMAT:
                raise SoftbioError(f"{self} was written by a newer softbio; upgrade to open it")
            return migrate(stored)

    def write_settings(self, settings: Mapping[str, Any]) -> None:
        write_json(self.settings_file, {"format": FORMAT, **settings})

    def read_split(self) -> list[SplitRecord]:
        """Every image of the run; none if the run stopped before it had a split."""
        if not self.split_file.exists():
            return []
        with _reading(self.split_file):
            return [SplitRecord.from_cells(cells) for cells in read_csv(self.split_file)]

    def write_split(self, entries: Iterable[Entry], tasks: Sequence[str]) -> None:
        lines = (
            (e.sample.path, e.role, e.digest.hex(), e.sample.subject, *map(e.sample.label, tasks))
            for e in entries
        )
        write_csv(self.split_file, (*COLUMNS, *tasks), lines)

    def write_skipped(self, paths_and_reasons: Iterable[tuple[str, str]]) -> None:
        write_csv(self.skipped_file, ("path", "reason"), paths_and_reasons)

    def write_log(self, history: Sequence[Mapping[str, float]]) -> None:
        """One line for each point of `history`. A value that a point lacks is an empty cell."""
        columns = list(dict.fromkeys(name for point in history for name in point))
        lines = ([f"{p[name]:.6g}" if name in p else "" for name in columns] for p in history)
        write_csv(self.log_file, columns, lines)

    def read_metrics(self) -> Metrics:
        with _reading(self.metrics_file):
            return json.loads(self.metrics_file.read_text(encoding="utf-8"))

    def write_metrics(self, metrics: Metrics) -> None:
        """The last thing that a run writes: it marks the run as finished."""
        write_json(self.metrics_file, metrics)

    def _has_split(self) -> bool:
        """Whether there is a `split.csv` of softbio's, as users have files of that name too."""
        if not self.split_file.is_file():
            return False
        with self.split_file.open("rb") as file:
            return file.read(100).startswith(",".join(COLUMNS).encode())


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise SoftbioError(f"{file} is damaged ({error}); restore it, or train again") from error
