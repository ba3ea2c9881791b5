"""Takedowns, which are permanent."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, select

from aspects_db.db.database import upsert
from aspects_db.db.tables import takedowns

Kind = Literal["photo", "owner", "sha256", "phash"]


class TakenDown(NamedTuple):
    """Ids count in every source, since a table may hold a photo that a crawl also finds."""

    photos: frozenset[str] = frozenset()
    owners: frozenset[str] = frozenset()

    def covers(self, photo_id: str, owner: str | None) -> bool:
        return photo_id in self.photos or owner in self.owners

    def rows_of(self, table: Table) -> ColumnElement[bool]:
        """The same test, in SQL."""
        return table.c.photo_id.in_(sorted(self.photos)) | table.c.owner.in_(sorted(self.owners))


def add_takedowns(connection: Connection, kind: Kind, values: Iterable[str]) -> None:
    if rows := [{"kind": kind, "value": value, "at": time.time()} for value in set(values)]:
        connection.execute(upsert(connection, takedowns).on_conflict_do_nothing(), rows)


def load_takedowns(connection: Connection, kind: Kind) -> frozenset[str]:
    return frozenset(connection.scalars(select(takedowns.c.value).where(takedowns.c.kind == kind)))


def load_taken_down(connection: Connection) -> TakenDown:
    return TakenDown(load_takedowns(connection, "photo"), load_takedowns(connection, "owner"))
