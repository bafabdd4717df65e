"""Minutes on their way to the database: on this box's disk, or in memory while that is full."""

import contextlib
import itertools
import logging
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from softbio.counting.totals import Totals
from softbio.server.store.database import Database, Minute, open_engine

_BATCH = 500  # minutes in a transaction; other boxes wait for it
_waiting = sa.Table(
    "waiting",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("minute", sa.JSON, nullable=False),
    sqlite_autoincrement=True,
)
log = logging.getLogger(__name__)


class Outbox:
    """Keeps each minute until the database has it. Safe to share between threads.

    A minute is deleted here only after the database has committed it. If the process dies in
    between, it is sent again, and the database knows it by its run and number.

    Args:
        path: A SQLite file on this box.
    """

    def __init__(self, path: Path) -> None:
        self._engine = open_engine(sa.URL.create("sqlite", database=str(path)))
        self._run, self._numbers = uuid.uuid4().hex, itertools.count()
        self._name, self._has_saved = path.name, False
        self._lock = threading.Lock()
        self.unsaved: list[Minute] = []  # always later than those on the disk
        self.disk_problem: str | None = None

    def put(self, camera: str, start: int, totals: Totals) -> None:
        """Take a minute. This never waits for the database."""
        values = {name: value for name, value in totals.to_dict().items() if value}
        with self._lock:
            self.unsaved.append(Minute(self._run, next(self._numbers), camera, start, values))
            self._save()

    def deliver(self, database: Database) -> None:
        """Send all that waits, in order. Raises what `database.add` raises."""
        with self._lock:
            self._save()
            unsaved = list(self.unsaved)
        last_id = 0
        while batch := self._after(last_id):
            database.add([Minute(*record.minute) for record in batch])
            last_id = batch[-1].id
            with contextlib.suppress(sa.exc.DBAPIError), self._transaction() as connection:
                connection.execute(_waiting.delete().where(_waiting.c.id <= last_id))
        if unsaved:
            database.add(unsaved)
            with self._lock:
                self.unsaved = [m for m in self.unsaved if m.number > unsaved[-1].number]

    def waiting(self) -> int:
        """How many minutes the database does not have yet."""
        with contextlib.suppress(sa.exc.DBAPIError), self._transaction() as connection:
            count = sa.select(sa.func.count()).select_from(_waiting)
            return len(self.unsaved) + connection.execute(count).scalar_one()
        return len(self.unsaved)

    def close(self) -> None:
        """Close the file, and say so if anything is lost."""
        if self.unsaved:
            log.error("%s minutes could not be stored: %s", len(self.unsaved), self.disk_problem)
        self._engine.dispose()

    def _save(self) -> None:
        if not self.unsaved:
            return
        try:
            with self._transaction() as connection:
                connection.execute(_waiting.insert(), [{"minute": m} for m in self.unsaved])
            self.unsaved, self.disk_problem, self._has_saved = [], None, True
        except sa.exc.DBAPIError as error:
            self.disk_problem = f"{self._name}: {error.orig}"

    def _after(self, last_id: int) -> list[sa.Row]:
        query = _waiting.select().where(_waiting.c.id > last_id).order_by(_waiting.c.id)
        try:
            with self._transaction() as connection:
                return list(connection.execute(query.limit(_BATCH)))
        except sa.exc.DBAPIError:
            if self._has_saved:  # later minutes must not overtake those
                raise
            return []

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            # Made here, since the disk may have been full at the start.
            connection.execute(sa.schema.CreateTable(_waiting, if_not_exists=True))
            yield connection
