"""Holding an import's photos on disk until the whole file has proved readable."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from operator import attrgetter

from aspects_db.db.photos import Photo
from aspects_db.errors import AspectsDbError
from aspects_db.pipeline.sources.formats.reading import Record

_BATCH = 2000
_FIELDS = [field.name for field in fields(Photo)]
_COLUMNS = ", ".join(_FIELDS)
_details = attrgetter(*_FIELDS[3:])


class Spool:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.size = 0
        # The rest of a record, of which a file has a few kinds.
        self._kinds: dict[tuple[frozenset[str], str, bool, bool], int] = {}
        database.execute(f"CREATE TABLE photos (line, kind, {_COLUMNS})")

    def fill(self, records: Iterable[Record]) -> None:
        """Hold these, in place of what was held."""
        self._database.execute("DELETE FROM photos")
        kinds = self._kinds = {}
        self.size = self._database.executemany(
            f"INSERT INTO photos VALUES (?, ?{', ?' * len(_FIELDS)})",
            (
                (
                    line,
                    kinds.setdefault((stated, "", spare, paired), len(kinds)),
                    *photo.key,
                    " ".join(sorted(photo.tags)),
                    *_details(photo),
                )
                for line, photo, stated, _, spare, paired in records
            ),
        ).rowcount

    def batches(self) -> Iterator[list[Record]]:
        """In an order that the rows' content settles, whatever their order in the file."""
        order = "photo_id, source, file, image_url, tags"
        rows = self._database.execute(f"SELECT line, kind, {_COLUMNS} FROM photos ORDER BY {order}")
        kinds = list(self._kinds)
        while batch := rows.fetchmany(_BATCH):
            yield [
                Record(line, Photo(source, photo_id, frozenset(tags.split()), *rest), *kinds[kind])
                for line, kind, source, photo_id, tags, *rest in batch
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
