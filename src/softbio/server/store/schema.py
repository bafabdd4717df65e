"""The tables, their version, and the steps from each older version to the next."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from softbio.core.errors import SoftbioError
from softbio.counting.totals import MAX_FIELDS, SUM_FIELDS

FIELDS = (*SUM_FIELDS, *MAX_FIELDS)
VERSION = 1
# From each version to the next. Any change to the tables, or to FIELDS, needs one.
MIGRATIONS: dict[int, Callable[[sa.Connection], object]] = {}

metadata = sa.MetaData()


def _table(name: str, key: dict[str, Any], **others: Any) -> sa.Table:
    return sa.Table(
        f"softbio_{name}",
        metadata,
        *(sa.Column(n, kind, primary_key=True, autoincrement=False) for n, kind in key.items()),
        *(sa.Column(n, kind, nullable=False) for n, kind in others.items()),
        sqlite_with_rowid=False,  # rows lie in the order of their key, so a range is one read
    )


_TOTALS = dict.fromkeys(FIELDS, sa.Double)
version = _table("version", {"version": sa.Integer})
minutes = _table("minutes", {"start": sa.BigInteger, "camera": sa.Text}, **_TOTALS)
# The minutes summed into the hours and days of each time zone in `zones`.
roll_ups = _table(
    "roll_ups",
    {"zone": sa.Text, "every": sa.Text, "start": sa.BigInteger, "camera": sa.Text},
    **_TOTALS,
)
zones = _table("zones", {"zone": sa.Text})
# The number of the last minute taken from each run of a server, so that none is taken twice.
receipts = _table("receipts", {"run": sa.Text}, number=sa.BigInteger)
cameras = _table("cameras", {"name": sa.Text, "box": sa.Text}, reported=sa.Double, health=sa.JSON)
# The heat map reads two figures of every hour; this spares it the other fifty.
sa.Index("softbio_traffic", *roll_ups.primary_key, roll_ups.c.faces, roll_ups.c.seconds_seen)


def migrate(connection: sa.Connection) -> None:
    """Create the tables, or bring them to this version, within the caller's transaction."""
    if not sa.inspect(connection).has_table(version.name):
        metadata.create_all(connection)
        connection.execute(version.insert().values(version=VERSION))
    for step in range(stored_version(connection), VERSION):
        MIGRATIONS[step](connection)
        connection.execute(version.update().values(version=step + 1))


def stored_version(connection: sa.Connection) -> int:
    """The database's version. One that is too new to be understood raises SoftbioError."""
    stored = connection.execute(version.select()).scalar_one()
    if stored > VERSION:
        raise SoftbioError(
            f"the database has version {stored}, and this softbio knows {VERSION}; upgrade softbio"
        )
    return stored
