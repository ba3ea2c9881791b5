"""What reviewers do, as the database stores it and the rules read it."""

import time
from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    ACCEPT_UNSEEN = "accept unseen"  # by `approve --accept-pending`
    STRIKE = "strike"
    NOTE = "note"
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
