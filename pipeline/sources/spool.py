"""Holding an import's photos on disk until the whole file has proved readable."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from operator import attrgetter

from aspects_db.db.photos import Photo
from aspects_db.errors import AspectsDbError

Numbered = tuple[int, Photo]
"""A photo and the line that gave it."""

_BATCH = 2000
_FIELDS = [field.name for field in fields(Photo)]
_COLUMNS = ", ".join(_FIELDS)
_details = attrgetter(*_FIELDS[3:])


class Spool:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.size = 0
        database.execute(f"CREATE TABLE photos (line, {_COLUMNS})")

    def fill(self, photos: Iterable[Numbered]) -> None:
        """Hold these, in place of what was held."""
        self._database.execute("DELETE FROM photos")
        self.size = self._database.executemany(
            f"INSERT INTO photos VALUES (?{', ?' * len(_FIELDS)})",
            (
                (line, photo.source, photo.photo_id, " ".join(sorted(photo.tags)), *_details(photo))
                for line, photo in photos
            ),
        ).rowcount

    def batches(self) -> Iterator[list[Numbered]]:
        """In an order that the rows' content settles, whatever their order in the file."""
        rows = self._database.execute(
            f"SELECT line, {_COLUMNS} FROM photos ORDER BY photo_id, file, image_url, tags"
        )
        while batch := rows.fetchmany(_BATCH):
            yield [
                (line, Photo(source, photo_id, frozenset(tags.split()), *details))
                for line, source, photo_id, tags, *details in batch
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
