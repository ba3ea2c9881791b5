"""Holding an import's photos on disk until the whole file has proved readable."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from operator import attrgetter
from typing import NamedTuple

from aspects_db.db.photos import Photo
from aspects_db.errors import AspectsDbError


class Stated(NamedTuple):
    """A row's photo, and the fields it states: a blank cell does, a missing column does not."""

    line: int
    photo: Photo
    fields: frozenset[str]


_BATCH = 2000
_FIELDS = [field.name for field in fields(Photo)]
_COLUMNS = ", ".join(_FIELDS)
_details = attrgetter(*_FIELDS[3:])


class Spool:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.size = 0
        self._field_sets: dict[frozenset[str], int] = {}  # a file has one, or a few
        database.execute(f"CREATE TABLE photos (line, stated, {_COLUMNS})")

    def fill(self, photos: Iterable[Stated]) -> None:
        """Hold these, in place of what was held."""
        self._database.execute("DELETE FROM photos")
        numbers = self._field_sets = {}
        self.size = self._database.executemany(
            f"INSERT INTO photos VALUES (?, ?{', ?' * len(_FIELDS)})",
            (
                (
                    line,
                    numbers.setdefault(stated, len(numbers)),
                    *photo.key,
                    " ".join(sorted(photo.tags)),
                    *_details(photo),
                )
                for line, photo, stated in photos
            ),
        ).rowcount

    def batches(self) -> Iterator[list[Stated]]:
        """In an order that the rows' content settles, whatever their order in the file."""
        rows = self._database.execute(
            f"SELECT line, stated, {_COLUMNS} FROM photos ORDER BY photo_id, file, image_url, tags"
        )
        sets = list(self._field_sets)
        while batch := rows.fetchmany(_BATCH):
            yield [
                Stated(line, Photo(source, photo_id, frozenset(tags.split()), *rest), sets[stated])
                for line, stated, source, photo_id, tags, *rest in batch
            ]


@contextmanager
def open_spool() -> Iterator[Spool]:
    try:
        # With no name, SQLite uses a temporary file that goes even if the process is killed.
        with closing(sqlite3.connect("")) as database:
            yield Spool(database)
    except sqlite3.OperationalError as error:
        raise AspectsDbError(
            f"The import's temporary file failed: {error}. Set TMPDIR to a folder with more room."
        ) from error
