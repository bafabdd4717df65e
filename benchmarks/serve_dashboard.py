"""How long the dashboard's views take over a year of minutes from 20 cameras.

    python benchmarks/serve_dashboard.py FOLDER [--database postgresql://...]

The first run fills FOLDER, or an empty database, with 10.5 million made-up minutes (some GB).
"""

import argparse
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import sqlalchemy as sa
from server_process import serve

from softbio.server.demo import made_up_minutes
from softbio.server.periods import DAY, local_date, period
from softbio.server.site import Site, read_site
from softbio.server.store import schema
from softbio.server.store.database import Database, open_engine

CAMERAS, WEEKS, ROUNDS = 20, 53, 7
WEEK = 7 * DAY
VIEWS = [(1, "hour"), (7, "hour"), (14, "hour"), (28, "day"), (365, "day"), (365, "week")]


def fill(site: Site) -> None:
    """One made-up week, copied in SQL. The server then sums it, as for a new time zone."""
    database, engine = Database(site.database, site.timezone), open_engine(site.database)
    if database.reports():
        return
    end = period(time.time(), "day", site.timezone)[1]
    database.add(list(made_up_minutes("camera 0", end - WEEK, end, site.timezone)))
    minutes = schema.minutes
    totals = minutes.c[schema.FIELDS]
    with engine.begin() as connection:
        for number in range(1, CAMERAS):
            copy = sa.select(minutes.c.start, sa.literal(f"camera {number}"), *totals)
            copy = copy.where(minutes.c.camera == "camera 0")
            connection.execute(minutes.insert().from_select(minutes.c, copy))
    for week in range(WEEKS - 1, 0, -1):
        copy = sa.select(minutes.c.start - week * WEEK, minutes.c.camera, *totals)
        copy = copy.where(minutes.c.start >= end - WEEK).order_by(*minutes.primary_key)
        with engine.begin() as connection:
            connection.execute(minutes.insert().from_select(minutes.c, copy))
    with engine.begin() as connection:
        connection.execute(schema.zones.delete())
    health = {f"camera {number}": {"state": "live"} for number in range(CAMERAS)}
    Database(site.database, site.timezone).report("benchmark", health)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--database", default="totals.db")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    path = options.folder / "site.toml"
    path.write_text(f'database = {json.dumps(options.database)}\ntimezone = "Australia/Adelaide"\n')
    fill(site := read_site(path))
    last = local_date(time.time(), site.timezone)
    print("| View | Cameras | Visitors | Median ms | Slowest ms |")
    with serve(path) as (_, client), ThreadPoolExecutor(3) as browser:

        def view(query: dict) -> tuple[float, int]:
            """All that the page asks for, at once."""
            began = time.perf_counter()
            asked = ("/data/overview", "/data/today", "/data/health")
            answers = list(browser.map(lambda route: client.get(route, params=query), asked))
            milliseconds = 1000 * (time.perf_counter() - began)
            overview, *_ = [answer.raise_for_status().json() for answer in answers]
            return milliseconds, overview["summary"]["faces"]

        for days, step in VIEWS:
            for camera in ("", "camera 7"):
                query = {"first": last - timedelta(days - 1), "last": last, "step": step}
                times, faces = zip(*(view(query | {"camera": camera}) for _ in range(ROUNDS)))  # noqa: B905
                print(
                    f"| {days} days by {step} | {'one' if camera else 'all'} | {faces[0]} "
                    f"| {statistics.median(times):.0f} | {max(times):.0f} |"
                )


if __name__ == "__main__":
    main()
