"""The review log and the approvals. Rows are only ever added."""

import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, insert, select

from aspects_db.db.tables import approvals, review_events


class Kind(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    ACCEPT_UNSEEN = "accept unseen"  # by `approve --accept-pending`
    STRIKE = "strike"
    UNDO = "undo"


@dataclass(frozen=True, kw_only=True)
class Event:
    kind: Kind
    adjective: str
    noun: str
    reviewer: str
    source: str | None = None
    photo_id: str | None = None
    owner: str | None = None
    undoes: int | None = None
    note: str | None = None
    at: float = field(default_factory=time.time)


@dataclass(frozen=True, kw_only=True)
class Approval:
    last_event: int
    digest: str
    pending: str | None
    reviewer: str
    at: float = field(default_factory=time.time)


def append_events(connection: Connection, events: Iterable[Event]) -> list[int]:
    """Add events to the log, and return their ids."""
    statement = insert(review_events).returning(review_events.c.id)
    return [connection.execute(statement, asdict(event)).scalar_one() for event in events]


def load_events(connection: Connection) -> dict[int, Event]:
    """The whole log by id, oldest first."""
    events = {}
    for row in connection.execute(select(review_events).order_by(review_events.c.id)).mappings():
        values: dict[str, Any] = dict(row, kind=Kind(row["kind"]))
        event_id = values.pop("id")
        events[event_id] = Event(**values)
    return events


def add_approval(connection: Connection, approval: Approval) -> None:
    connection.execute(insert(approvals), asdict(approval))


def last_approval(connection: Connection) -> Approval | None:
    columns = [column for column in approvals.c if column.name != "id"]
    row = connection.execute(select(*columns).order_by(approvals.c.id.desc()).limit(1)).first()
    return Approval(**row._asdict()) if row else None
