"""What the review log amounts to: each pair's verdict, and the photos struck out."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from aspects_db.db.review import Event, Kind
from aspects_db.errors import BadInput
from aspects_db.pipeline.selection.usable import Strike

Words = tuple[str, str]
"""A pair's adjective and noun."""

_MAX_NAME_LENGTH = 100


@dataclass(frozen=True)
class Review:
    last_event: int
    votes: dict[Words, dict[str, Event]]  # each reviewer's latest word on a pair, oldest first
    verdicts: dict[Words, Kind]
    strikes: list[Strike]


def replay(events: Mapping[int, Event]) -> Review:
    """A pair's verdict is the latest given. Any reviewer's outranks an acceptance unseen."""
    undone = {event.undoes for event in events.values()}
    votes: dict[Words, dict[str, Event]] = defaultdict(dict)
    verdicts: dict[Words, Kind] = {}
    strikes = []
    for number, event in events.items():
        words = event.adjective, event.noun
        if number in undone:
            continue
        if event.kind == Kind.STRIKE:
            strikes.append(Strike(*words, event.source or "", event.photo_id, event.owner))
        elif event.kind == Kind.ACCEPT_UNSEEN:
            verdicts.setdefault(words, event.kind)
        elif event.kind != Kind.UNDO:
            votes[words].pop(event.reviewer, None)
            votes[words][event.reviewer] = event
            verdicts[words] = event.kind
    return Review(max(events, default=0), dict(votes), verdicts, strikes)


def reviewer_name(text: str) -> str:
    name = " ".join(text.split())
    if not name or len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise BadInput(f"A reviewer needs a name of 1 to {_MAX_NAME_LENGTH} printable characters.")
    return name
