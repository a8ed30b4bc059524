"""Observations in SQLite. Verdicts are derived from them, so a better classifier improves old results."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tvm_repro.errors import MachineError

FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS observations (key TEXT NOT NULL, recorded REAL NOT NULL, json BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS observations_by_key ON observations (key);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Results:
    """The database: rows of JSON under keys, which several runs may add to at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._guard = threading.Lock()
        with self._errors():
            self._database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            (found,) = self._database.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise MachineError(f"{path} has format {found}, from a newer tvm-repro. Upgrade to read it.")
            if not found:
                self._database.executescript(_SCHEMA)
            # A commit still survives a crash of the harness, and no longer waits for the disk twice.
            self._database.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = TRUNCATE")

    def recall(self, key: str) -> list[bytes]:
        """Oldest first."""
        with self._errors():
            query = "SELECT CAST(json AS BLOB) FROM observations WHERE key = ? ORDER BY rowid"
            return [json or b"" for (json,) in self._database.execute(query, [key])]

    def add(self, key: str, json: bytes) -> None:
        with self._errors():
            self._database.execute("INSERT INTO observations VALUES (?, ?, ?)", [key, time.time(), json])

    def count(self) -> int:
        with self._errors():
            return int(self._database.execute("SELECT count(*) FROM observations").fetchone()[0])

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with self._guard:
                yield
        except sqlite3.DatabaseError as error:
            raise MachineError(
                f"cannot use the stored results in {self.path}: {error}. If it is damaged, move it away."
            ) from None
