"""Photo records."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, delete, func, select

from aspects_db.db.database import upsert
from aspects_db.db.tables import downloads, photos

T = TypeVar("T")
PhotoKey = tuple[str, str]
"""A photo's source and its id there."""


@dataclass(frozen=True, slots=True)
class Photo:
    source: str
    photo_id: str
    tags: frozenset[str]  # in clean form
    title: str | None = None
    owner: str | None = None
    license: int | None = None
    uploaded: int | None = None
    page_url: str | None = None
    image_url: str | None = None
    file: str | None = None

    @property
    def key(self) -> PhotoKey:
        return self.source, self.photo_id


_FIELDS = [field.name for field in fields(Photo)]


def in_chunks(values: Sequence[T], size: int = 10_000) -> Iterator[Sequence[T]]:
    """Slices small enough for an IN clause."""
    return (values[start : start + size] for start in range(0, len(values), size))


def find_photos(connection: Connection, keys: Iterable[PhotoKey]) -> dict[PhotoKey, Photo]:
    ids: dict[str, list[str]] = {}
    for source, photo_id in keys:
        ids.setdefault(source, []).append(photo_id)
    return {
        (row.source, row.photo_id): _photo(row)
        for source, wanted in ids.items()
        for chunk in in_chunks(wanted)
        for row in connection.execute(
            select(photos).where(photos.c.source == source, photos.c.photo_id.in_(chunk))
        )
    }


def photos_by_row(connection: Connection, rows: Sequence[int]) -> dict[int, Photo]:
    return {
        row.id: _photo(row)
        for chunk in in_chunks(rows)
        for row in connection.execute(select(photos).where(photos.c.id.in_(chunk)))
    }


def save_photos(connection: Connection, batch: Iterable[Photo]) -> int:
    """Add or replace records, and return how many were new. Safe to repeat."""
    latest = {photo.key: photo for photo in batch}
    if not latest:
        return 0
    known = find_photos(connection, latest)
    for key, old in known.items():
        if (old.image_url, old.file) != (latest[key].image_url, latest[key].file):
            _forget_failure(connection, key)
    insert, now = upsert(photos), time.time()
    connection.execute(
        insert.on_conflict_do_update(
            index_elements=["source", "photo_id"],
            set_={name: insert.excluded[name] for name in [*_FIELDS[2:], "seen_at"]},
        ),
        [
            {name: getattr(photo, name) for name in _FIELDS}
            | {"tags": " ".join(sorted(photo.tags)), "seen_at": now}
            for photo in latest.values()
        ],
    )
    return len(latest) - len(known)


def count_photos(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(photos)) or 0


def scan_photos(connection: Connection) -> Iterator[Row[*tuple[Any, ...]]]:
    """Every photo's (id, source, photo_id, owner, license, tags), in flat memory."""
    columns = photos.c["id", "source", "photo_id", "owner", "license", "tags"]
    return iter(connection.execute(select(*columns).execution_options(yield_per=10_000)))


def _forget_failure(connection: Connection, key: PhotoKey) -> None:
    """A failure at a photo's old address says nothing of its new one."""
    row = select(photos.c.id).where(photos.c.source == key[0], photos.c.photo_id == key[1])
    connection.execute(
        delete(downloads).where(
            downloads.c.photo == row.scalar_subquery(), downloads.c.problem.is_not(None)
        )
    )


def _photo(row: Row[*tuple[Any, ...]]) -> Photo:
    values = {name: getattr(row, name) for name in _FIELDS}
    values["tags"] = frozenset(row.tags.split())
    return Photo(**values)
