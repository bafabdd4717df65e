"""A cache of small values that many processes can share."""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from softbio.core.errors import SoftbioError
from softbio.core.files import cache_folder


class Store:
    """Bytes by key, in the SQLite file `name` of the user's cache."""

    def __init__(self, name: str) -> None:
        self._path = cache_folder("stores") / f"{name}.sqlite"

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        values: dict[bytes, bytes] = {}
        with self._connect() as database:
            for batch in itertools.batched(keys, 500):
                marks = ",".join("?" * len(batch))
                values.update(database.execute(f"SELECT * FROM item WHERE key IN ({marks})", batch))
        return [values.get(key) for key in keys]

    def put(self, items: Iterable[tuple[bytes, bytes]]) -> None:
        with self._connect() as database:
            database.executemany("INSERT OR REPLACE INTO item VALUES (?, ?)", items)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=120)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS item (key PRIMARY KEY, value)")
                yield database
        except sqlite3.Error as error:
            raise SoftbioError(
                f"cannot use the cache {self._path}: {error}; free disk space, or delete that file"
            ) from error
