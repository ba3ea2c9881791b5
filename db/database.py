"""Connections and transactions. Opening a database brings it up to the current schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Table, create_engine, event
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DatabaseError, IntegrityError, ProgrammingError

from aspects_db.db.migrations import is_current, upgrade
from aspects_db.errors import AspectsDbError

_LOCK_WAIT_SECONDS = 120


class Database:
    def __init__(self, path: Path) -> None:
        self._name = str(path)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _LOCK_WAIT_SECONDS},
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", _begin)
        with self.read() as connection:
            current = is_current(connection)
        if not current:
            with self.write() as connection:
                upgrade(connection)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot, which neither waits for writers nor holds them up."""
        with self._explained(), self._engine.begin() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. Writers take turns, so keep it short and off the network."""
        with self._explained(), self._engine.execution_options(writes=True).begin() as connection:
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (IntegrityError, ProgrammingError):
            raise  # our fault, not the database's
        except DatabaseError as error:
            raise AspectsDbError(f"{self._name}: {error.orig}") from error


def upsert(table: Table) -> sqlite.Insert:
    """An INSERT that takes ON CONFLICT clauses."""
    return sqlite.insert(table)


def _configure(driver: Any, record: object) -> None:
    driver.isolation_level = None  # _begin opens transactions; sqlite3's own way skips reads
    for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        driver.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    # A transaction that starts as a reader and then writes fails at once if another has written.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
