"""Writing minutes to the database exactly once, and reading them back."""

import contextlib
import itertools
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from softbio.core.errors import SoftbioError, first_line, needs_extra
from softbio.counting.totals import MAX_FIELDS
from softbio.server.periods import Every, period
from softbio.server.store import schema
from softbio.server.store.schema import FIELDS

_WRITE_LOCK = int.from_bytes(b"softbio")  # PostgreSQL names its locks by number
_QUARTER_HOUR = 900  # every zone's offset is a multiple of it
_SQLITE_WAIT_SECONDS = 30  # for another connection's lock
# Without these, a pulled cable would leave a connection waiting for a quarter of an hour.
_POSTGRES_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 15_000}


class DatabaseAwayError(SoftbioError):
    """The database cannot be read or written now. It may be later."""

    @property
    def is_disk_full(self) -> bool:
        """Whether SQLite found no room. With none at all, it reports a failed write."""
        return "disk is full" in str(self) or "disk I/O" in str(self)


class Minute(NamedTuple):
    """A camera's totals for a minute, numbered in order within one run of one server."""

    run: str
    number: int
    camera: str
    start: int
    totals: dict[str, float]  # a field that is left out is 0


@dataclass(frozen=True)
class Cells:
    """Totals for each camera and period, in order of time."""

    starts: np.ndarray
    cameras: list[str]
    values: np.ndarray  # [cells, FIELDS]

    def column(self, name: str) -> np.ndarray:
        """One field of every cell."""
        return self.values[:, FIELDS.index(name)]


def open_engine(url: sa.URL) -> sa.Engine:
    """An engine whose commits outlast a power cut. It connects when it is first used."""
    if url.get_backend_name() != "sqlite":
        with needs_extra("postgres"):
            return sa.create_engine(url, pool_pre_ping=True, connect_args=_POSTGRES_TIMEOUTS)
    engine = sa.create_engine(url, connect_args={"timeout": _SQLITE_WAIT_SECONDS})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous = FULL")

    return engine


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Let readers and the writer work at once.

    SQLite does not wait for a lock to make this change, so of two connections to a new file, one
    has to try again.
    """
    deadline = time.monotonic() + _SQLITE_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


class Database:
    """The totals of every box that writes here. Safe to share between threads.

    Args:
        url: A SQLite file or a PostgreSQL database.
        zone: The time zone whose hours and days are read.

    Each method raises DatabaseAwayError if the database cannot be reached.
    """

    def __init__(self, url: sa.URL, zone: ZoneInfo) -> None:
        self.zone = zone
        self.is_file = url.get_backend_name() == "sqlite"
        self._engine = open_engine(url)
        self._insert: Any = sqlite.insert if self.is_file else postgresql.insert
        self._prepared = False

    def close(self) -> None:
        """Close every connection."""
        self._engine.dispose()

    def prepare(self) -> None:
        """Create or migrate the tables, and sum earlier minutes if this time zone is new."""
        if self._prepared:
            return
        with self._writing() as connection:
            schema.migrate(connection)
            if self.zone not in _zones(connection):
                connection.execute(schema.zones.insert().values(zone=self.zone.key))
                quarters = sa.select(schema.minutes.c.start // _QUARTER_HOUR).distinct()
                starts = [quarter * _QUARTER_HOUR for quarter in connection.scalars(quarters)]
                self._roll_up(connection, self.zone, starts, None)
        self._prepared = True

    def add(self, minutes: Sequence[Minute]) -> None:
        """Add minutes, given in order, to what is stored. Those added before are passed over."""
        self.prepare()
        with self._writing() as connection:
            schema.stored_version(connection)  # another box may have been upgraded meanwhile
            receipts = schema.receipts
            runs = receipts.c.run.in_({minute.run for minute in minutes})
            taken = {r.run: r.number for r in connection.execute(receipts.select().where(runs))}
            new = [minute for minute in minutes if minute.number > taken.get(minute.run, -1)]
            if not new:
                return
            zeros = dict.fromkeys(FIELDS, 0.0)
            records = [zeros | m.totals | {"start": m.start, "camera": m.camera} for m in new]
            connection.execute(self._adding_minutes(), records)
            last = {minute.run: minute.number for minute in new}
            connection.execute(
                self._replacing(self._insert(receipts)),
                [{"run": run, "number": number} for run, number in last.items()],
            )
            cameras = {minute.camera for minute in new}
            quarters = {minute.start // _QUARTER_HOUR * _QUARTER_HOUR for minute in new}
            for zone in _zones(connection):
                self._roll_up(connection, zone, quarters, cameras)

    def report(self, box: str, health: dict[str, Any]) -> None:
        """Tell the other boxes how each of this one's cameras is, by name."""
        self.prepare()
        cameras = schema.cameras
        with self._writing() as connection:
            for name, state in health.items():
                record = {"name": name, "box": box, "reported": time.time(), "health": state}
                connection.execute(self._replacing(self._insert(cameras)), record)

    def reports(self) -> Sequence[sa.Row]:
        """The `name`, `box`, `reported` time and `health` of every camera, the oldest first."""
        return self._read(schema.cameras.select().order_by(schema.cameras.c.reported))

    def cells(self, every: Every, start: float, end: float, cameras: Sequence[str]) -> Cells:
        """The periods that begin from `start` to `end`, of these cameras or, if none, of all."""
        table, chosen = self._choose(every, start, end, cameras)
        query = sa.select(table.c.start, table.c.camera, *table.c[FIELDS]).where(chosen)
        records = self._read(query.order_by(table.c.start, table.c.camera))
        values = itertools.chain.from_iterable(record[2:] for record in records)
        return Cells(
            np.array([record[0] for record in records], np.int64),
            [record[1] for record in records],
            np.fromiter(values, float).reshape(-1, len(FIELDS)),
        )

    def traffic(
        self, every: Every, start: float, end: float, cameras: Sequence[str]
    ) -> Sequence[sa.Row]:
        """Each period's start, faces and seconds seen, summed over the cameras."""
        table, chosen = self._choose(every, start, end, cameras)
        sums = sa.func.sum(table.c.faces), sa.func.sum(table.c.seconds_seen)
        query = sa.select(table.c.start, *sums).where(chosen)
        return self._read(query.group_by(table.c.start).order_by(table.c.start))

    def _choose(
        self, every: Every, start: float, end: float, cameras: Sequence[str]
    ) -> tuple[sa.Table, sa.ColumnElement[bool]]:
        table, chosen = _periods_of(every, self.zone, cameras)
        return table, chosen & (table.c.start >= int(start)) & (table.c.start < int(end))

    def _roll_up(
        self,
        connection: sa.Connection,
        zone: ZoneInfo,
        moments: Iterable[int],
        cameras: Iterable[str] | None,
    ) -> None:
        """Sum again the hours, and then the days, that hold these moments."""
        steps: list[tuple[Every, Every]] = [("minute", "hour"), ("hour", "day")]
        for part, whole in steps:
            table, chosen = _periods_of(part, zone, cameras)
            start, end = (sa.bindparam(name, type_=sa.BigInteger) for name in ("since", "until"))
            sums = [(sa.func.max if f in MAX_FIELDS else sa.func.sum)(table.c[f]) for f in FIELDS]
            query = (
                sa.select(sa.literal(zone.key), sa.literal(whole), start, table.c.camera, *sums)
                .where(chosen, table.c.start >= start, table.c.start < end)
                .group_by(table.c.camera)
            )
            roll_ups = schema.roll_ups
            statement = self._replacing(self._insert(roll_ups).from_select(roll_ups.c, query))
            for since, until in sorted({period(moment, whole, zone) for moment in moments}):
                connection.execute(statement, {"since": since, "until": until})

    def _adding_minutes(self) -> Any:
        """After a restart, or a clock set back, a minute comes again with other people in it."""
        insert = self._insert(schema.minutes)
        old, new = schema.minutes.c, insert.excluded
        greatest = sa.func.max if self.is_file else sa.func.greatest
        merged = {
            name: greatest(old[name], new[name]) if name in MAX_FIELDS else old[name] + new[name]
            for name in FIELDS
        }
        return insert.on_conflict_do_update(index_elements=[old.start, old.camera], set_=merged)

    @staticmethod
    def _replacing(insert: Any) -> Any:
        table = insert.table
        new = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
        return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=new)

    def _read(self, query: sa.Select) -> Sequence[sa.Row]:
        self.prepare()
        with _reaching(), self._engine.connect() as connection:
            return connection.execute(query).all()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        """One transaction at a time, among all boxes, so that no sum misses another's minutes."""
        with _reaching(), self._engine.begin() as connection:
            if self.is_file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:  # a box that loses power must not keep the lock
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")
            yield connection


def _periods_of(
    every: Every, zone: ZoneInfo, cameras: Iterable[str] | None
) -> tuple[sa.Table, sa.ColumnElement[bool]]:
    table = schema.minutes if every == "minute" else schema.roll_ups
    conditions = [] if every == "minute" else [table.c.zone == zone.key, table.c.every == every]
    if cameras:
        conditions.append(table.c.camera.in_(list(cameras)))
    return table, sa.and_(sa.true(), *conditions)


def _zones(connection: sa.Connection) -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in connection.scalars(schema.zones.select())]


@contextlib.contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        cause = first_line(getattr(error, "orig", error))
        # PostgreSQL's driver puts the cause last, after each address that it tried.
        cause = cause.rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        raise DatabaseAwayError(f"the database cannot be used: {cause}") from error
