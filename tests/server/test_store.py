import contextlib
import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import date
from pathlib import Path

import pytest
import sqlalchemy as sa
from serving import wait_for

from softbio.core.errors import SoftbioError
from softbio.server import reports
from softbio.server.periods import midnight
from softbio.server.store import schema
from softbio.server.store.database import Database, DatabaseAwayError, Minute
from softbio.server.store.outbox import Outbox

NOON = 1_780_315_200  # 2026-06-01, UTC
EVER = (0, 2**33)


@pytest.fixture
def connect(make_site):
    with contextlib.ExitStack() as stack:

        def to(name, timezone="UTC"):
            site = make_site(database=str(name), timezone=timezone)
            return stack.enter_context(contextlib.closing(Database(site.database, site.timezone)))

        yield to


def faces(database, every):
    return database.cells(every, *EVER, []).column("faces").tolist()


def ones(run, starts, camera="door"):
    totals = {"faces": 1, "seconds_seen": 60}
    return [Minute(run, number, camera, start, totals) for number, start in enumerate(starts)]


def test_a_minute_sent_twice_counts_once_and_a_minute_lived_twice_adds(connect, database_name):
    database = connect(database_name)
    first = Minute("a", 0, "door", NOON, {"faces": 2, "peak_occupancy": 4})
    again = Minute("a", 1, "door", NOON, {"faces": 3, "peak_occupancy": 1})
    for batch in ([first], [first, again], [again], ones("restarted", [NOON])):
        database.add(batch)
    for every in ("minute", "hour", "day"):
        assert faces(database, every) == [6]
        assert database.cells(every, *EVER, []).column("peak_occupancy").tolist() == [4]


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Oslo", date(2026, 3, 29), [60] * 23),
        ("Europe/Oslo", date(2026, 10, 25), [60] * 25),
        ("Asia/Kathmandu", date(2026, 6, 1), [60] * 24),
        ("America/Santiago", date(2026, 9, 6), [60] * 23),  # that day has no midnight
        ("Australia/Lord_Howe", date(2026, 4, 5), [60] * 24 + [30]),
    ],
)
def test_hours_and_days_are_local(connect, database_name, zone, day, hours):
    database = connect(database_name, zone)
    start = midnight(day, database.zone)
    database.add(ones("a", range(start - 60, start + 60 * sum(hours) + 60, 60)))
    assert faces(database, "hour") == [1, *hours, 1]
    assert faces(database, "day") == [1, sum(hours), 1]


def test_boxes_in_different_zones_each_see_all(connect, database_name):
    oslo = connect(database_name, "Europe/Oslo")
    oslo.add(ones("a", range(NOON, NOON + 3600, 60)))
    delhi = connect(database_name, "Asia/Kolkata")
    assert faces(delhi, "hour") == [30, 30]
    oslo.add(ones("b", [NOON]))
    assert (faces(oslo, "hour"), faces(delhi, "hour")) == ([61], [31, 30])


def test_boxes_that_start_and_write_at_once_lose_nothing(connect, database_name):
    boxes = {run: connect(database_name) for run in "abcd"}

    def write(run):
        for minute in ones(run, range(NOON, NOON + 600, 60)):
            boxes[run].add([minute])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, boxes))
    assert faces(boxes["a"], "day") == [40]


def test_a_new_file_is_waited_for_while_another_box_sets_it_up(connect, tmp_path):
    database = connect("totals.db")
    with (
        contextlib.closing(sqlite3.connect(tmp_path / "totals.db")) as other,
        ThreadPoolExecutor(1) as pool,
    ):
        other.execute("BEGIN IMMEDIATE")
        adding = pool.submit(database.add, ones("a", [NOON]))
        wait([adding], timeout=0.5)
        other.commit()
        adding.result()
    assert faces(database, "day") == [1]


def test_a_first_minute_is_saved_while_another_thread_makes_the_outbox(crowd, tmp_path):
    outbox, counted = Outbox(tmp_path / "waiting.db"), []

    def count_first(connection, cursor, statement, *_):
        if "CREATE TABLE" in statement and not counted:
            counted.append(True)
            outbox.waiting()

    sa.event.listen(sa.Engine, "before_cursor_execute", count_first)
    try:
        outbox.put("door", NOON, crowd(1))
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", count_first)
    assert counted
    assert (outbox.disk_problem, outbox.unsaved, outbox.waiting()) == (None, [], 1)


def test_minutes_outlast_an_absent_database_and_a_restart(connect, postgres, crowd, tmp_path):
    database, outbox = connect(postgres.new_database()), Outbox(tmp_path / "waiting.db")
    outbox.put("door", NOON, crowd(1))
    outbox.deliver(database)
    postgres.stop()
    try:
        outbox.put("door", NOON + 60, crowd(2))
        with pytest.raises(DatabaseAwayError, match="refused"):
            outbox.deliver(database)
    finally:
        postgres.start()
    outbox = Outbox(tmp_path / "waiting.db")
    assert outbox.waiting() == 1
    outbox.deliver(database)
    assert (faces(database, "minute"), outbox.waiting()) == ([1, 2], 0)


def test_a_crash_between_commit_and_delete_doubles_nothing(connect, crowd, tmp_path, monkeypatch):
    database, outbox = connect("totals.db"), Outbox(tmp_path / "waiting.db")
    outbox.put("door", NOON, crowd(3))
    add = database.add
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(database, "add", lambda minutes: (add(minutes), 1 / 0))
        outbox.deliver(database)
    Outbox(tmp_path / "waiting.db").deliver(database)
    assert faces(database, "day") == [3]


def test_minutes_outlast_a_disk_that_takes_no_more(connect, crowd, tmp_path):
    database, outbox = connect("totals.db"), Outbox(tmp_path / "waiting.db")
    database.prepare()
    outbox.put("door", NOON, crowd(1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        outbox.put("door", NOON + 60, crowd(2))
        with pytest.raises(DatabaseAwayError):
            outbox.deliver(database)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(outbox.unsaved) == 1 and outbox.disk_problem
    outbox.deliver(database)
    assert (faces(database, "minute"), outbox.waiting()) == ([1, 2], 0)


def test_a_damaged_waiting_file_keeps_nothing_from_the_database(connect, crowd, tmp_path):
    (tmp_path / "waiting.db").write_bytes(b"damaged" * 1000)
    database, outbox = connect("totals.db"), Outbox(tmp_path / "waiting.db")
    outbox.put("door", NOON, crowd(2))
    outbox.deliver(database)
    assert faces(database, "minute") == [2] and "waiting.db" in outbox.disk_problem


def test_the_server_runs_while_its_database_is_away(start, postgres, crowd, caplog):
    name = postgres.new_database()
    postgres.stop()
    try:
        client = start(database=name)
        client.box.outbox.put("door", NOON, crowd(2))
        wait_for(lambda: client.get("/healthz").json()["status"] == "degraded")
        answers = [client.get(path) for path in ("/v1/totals", "/", "/data/health", "/metrics")]
        assert [answer.status_code for answer in answers] == [503, 200, 200, 200]
        assert "softbio_waiting_minutes 1.0" in answers[-1].text
        assert "secret" not in caplog.text + "".join(answer.text for answer in answers)
    finally:
        postgres.start()
    wait_for(lambda: client.get("/healthz").json()["status"] == "ok")
    assert [row["faces"] for row in client.get("/v1/totals?from=2026-06-01").json()] == [2]


def test_any_box_shows_the_cameras_of_all(start, postgres, clip):
    name = postgres.new_database()
    start({"front": clip}, database=name)
    viewer = start(name="office", database=name)
    cameras = wait_for(lambda: viewer.get("/data/health").json()["cameras"])
    assert [(camera["name"], camera["local"]) for camera in cameras] == [("front", False)]


def test_a_migration_runs_once_and_wholly_or_not_at_all(connect, database_name, monkeypatch):
    running = connect(database_name)
    running.add(ones("a", [NOON]))

    def add_column(connection):  # fails if it has been done before
        connection.execute(sa.text("ALTER TABLE softbio_minutes ADD COLUMN more INTEGER"))

    with monkeypatch.context() as patch:
        current = schema.VERSION
        patch.setattr(schema, "VERSION", current + 1)
        patch.setitem(schema.MIGRATIONS, current, lambda c: (add_column(c), 1 / 0))
        with pytest.raises(ZeroDivisionError):
            connect(database_name).prepare()
        patch.setitem(schema.MIGRATIONS, current, add_column)
        assert [faces(connect(database_name), "minute") for _ in range(2)] == [[1], [1]]
    for older in (running, connect(database_name)):
        with pytest.raises(SoftbioError, match="upgrade softbio"):
            older.add(ones("b", [NOON]))


def test_files_of_version_1_open_whole(connect, tmp_path):
    for name in ("totals", "waiting"):
        with contextlib.closing(sqlite3.connect(tmp_path / f"{name}.db")) as file:
            file.executescript((Path(__file__).parent / "version-1" / f"{name}.sql").read_text())
    database = connect("totals.db", "Europe/Oslo")
    Outbox(tmp_path / "waiting.db").deliver(database)  # one minute delivered before, and one not
    [[row]] = reports.rows(database, "day", *EVER, [])
    assert (row["time"], row["source"]) == ("2026-06-01T00:00:00+02:00", "door")
    assert (row["faces"], row["in"], row["out"], row["seconds_seen"]) == (20, 12, 8, 120)
    assert row["female_share"] == pytest.approx(0.75, abs=0.05)
    assert row["age_20_29"] > row["age_50_59"] > row["age_0_2"]
