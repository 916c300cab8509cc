"""The predictions made so far for an output file, so that a stopped job can go on."""

import errno
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from keras_figlang.errors import InputError

Result = dict[str, Any]


class Journal:
    """Each chunk's results, under a digest of the model and the rows that gave them."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def has(self, number: int, digest: str) -> bool:
        query = "SELECT 1 FROM chunks WHERE number = ? AND digest = ?"
        return self._database.execute(query, (number, digest)).fetchone() is not None

    def put(self, number: int, digest: str, results: list[Result]) -> None:
        statement = "REPLACE INTO chunks VALUES (?, ?, ?)"
        self._database.execute(statement, (number, digest, json.dumps(results)))

    def end_at(self, count: int) -> None:
        """An earlier attempt may have had a longer input."""
        self._database.execute("DELETE FROM chunks WHERE number >= ?", (count,))

    def __iter__(self) -> Iterator[Result]:
        for (results,) in self._database.execute("SELECT results FROM chunks ORDER BY number"):
            yield from json.loads(results)


@contextmanager
def open_journal(output: Path) -> Iterator[Journal]:
    """It lies beside `output`, and is deleted once the block ends well."""
    path = output.with_name(f"{output.name}.progress")
    path.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; "
                "CREATE TABLE IF NOT EXISTS chunks (number INTEGER PRIMARY KEY, digest, results); "
                "COMMIT"
            )
            try:
                yield Journal(database)
            except (InputError, KeyboardInterrupt):
                if not database.execute("SELECT 1 FROM chunks").fetchone():
                    path.unlink()
                raise
            path.unlink()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise InputError(f"Another process is writing {output}.") from error
        if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        raise InputError(f"{path} is not this job's progress ({error}). Move it away.") from error
