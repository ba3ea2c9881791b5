"""Takedowns, which are permanent."""

import re
import time
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sqlalchemy import ColumnElement, Connection, Table, select

from aspects_db.db.database import upsert
from aspects_db.db.tables import takedowns

Kind = Literal["photo", "source photo", "owner", "sha256", "phash", "digest"]
"""A "digest" stands for an id that a release records, and that no stored photo has had yet."""

NSID = re.compile(r"\d+@N\d+", re.IGNORECASE)


@dataclass(frozen=True)
class TakenDown:
    """A bare id counts in every source, since a table may hold a photo that a crawl also finds."""

    photos: frozenset[str] = frozenset()
    owners: frozenset[str] = frozenset()
    source_photos: frozenset[tuple[str, str]] = frozenset()  # a source, and an id there

    def __or__(self, other: "TakenDown") -> "TakenDown":
        return TakenDown(
            self.photos | other.photos,
            self.owners | other.owners,
            self.source_photos | other.source_photos,
        )

    def covers(self, source: str, photo_id: str, owner: str | None) -> bool:
        if photo_id in self.photos or (source, photo_id) in self.source_photos:
            return True
        return bool(owner and self.owners and as_seen(owner) in self._owners_as_seen)

    def rows_of(self, table: Table) -> ColumnElement[bool]:
        """The same test, in SQL. `owners` has each spelling that a stored photo has."""
        test = table.c.photo_id.in_(sorted(self.photos)) | table.c.owner.in_(sorted(self.owners))
        for source in sorted({source for source, _ in self.source_photos}):
            ids = sorted(photo_id for its, photo_id in self.source_photos if its == source)
            test |= (table.c.source == source) & table.c.photo_id.in_(ids)
        return test

    @cached_property
    def _owners_as_seen(self) -> frozenset[str]:
        return frozenset(map(as_seen, self.owners))


def as_seen(text: str) -> str:
    """One spelling for ids that look alike. Case counts, but not in Flickr's ids of owners."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKC", text)
        text = "".join(one for one in letters if unicodedata.category(one) != "Cf")
    text = " ".join(text.split())
    return text.upper() if NSID.fullmatch(text) else text


def add_takedowns(connection: Connection, kind: Kind, values: Iterable[str]) -> None:
    if rows := [{"kind": kind, "value": value, "at": time.time()} for value in set(values)]:
        connection.execute(upsert(connection, takedowns).on_conflict_do_nothing(), rows)


def load_takedowns(connection: Connection, kind: Kind) -> frozenset[str]:
    return frozenset(connection.scalars(select(takedowns.c.value).where(takedowns.c.kind == kind)))


def add_taken_down(connection: Connection, taken: TakenDown) -> None:
    add_takedowns(connection, "photo", taken.photos)
    add_takedowns(connection, "owner", taken.owners)
    add_takedowns(connection, "source photo", map("\n".join, taken.source_photos))


def load_taken_down(connection: Connection) -> TakenDown:
    keys = (value.rpartition("\n") for value in load_takedowns(connection, "source photo"))
    return TakenDown(
        load_takedowns(connection, "photo"),
        load_takedowns(connection, "owner"),
        frozenset((source, photo_id) for source, _, photo_id in keys),
    )
