"""Adding one thing to the log. Each is safe to repeat, and none is refused for being late."""

from aspects_db.db.photos import photos_by_row
from aspects_db.db.review import append_events, load_events, load_pair_events
from aspects_db.errors import BadInput
from aspects_db.events import Event, Kind
from aspects_db.pipeline.rules.usable import Strike
from aspects_db.pipeline.rules.verdicts import Words, replay
from aspects_db.workspace import Workspace

MAX_NOTE_LENGTH = 2000


def record_vote(workspace: Workspace, vote: Event, seen: int) -> list[Event]:
    """Log a vote cast on a page that knew the log up to the event `seen`.

    Return the opposite votes that others have cast since, which its reviewer cannot have seen.
    """
    with workspace.database.write() as connection:
        review = replay(load_pair_events(connection, vote.adjective, vote.noun))
        votes = list(review.votes.get((vote.adjective, vote.noun), {}).values())
        later = [event for n, event in review.standing.items() if n > seen and event in votes]
        # To repeat one's vote after reading another's is to have the last word. Else it is an echo.
        if not any(_says_no_more(vote, earlier) for earlier in [*later, *votes[-1:]]):
            append_events(connection, [vote])
    return [event for event in later if event.reviewer != vote.reviewer and event.kind != vote.kind]


def record_note(workspace: Workspace, note: Event) -> None:
    with workspace.database.write() as connection:
        standing = replay(load_pair_events(connection, note.adjective, note.noun)).standing
        if note.note and not any(_says_no_more(note, earlier) for earlier in standing.values()):
            append_events(connection, [note])


def record_strike(
    workspace: Workspace, words: Words, reviewer: str, row: int, *, whole_owner: bool
) -> None:
    """Strike a photo out of a pair, or all that its owner has or will have in the pair."""
    with workspace.database.write() as connection:
        if not (photo := photos_by_row(connection, [row]).get(row)):
            raise BadInput("That photo is no longer in the workspace.")
        if whole_owner and not photo.owner:
            raise BadInput(f"The owner of photo {photo.photo_id} is not known.")
        target = (None, photo.owner) if whole_owner else (photo.photo_id, None)
        strike = Strike(*words, photo.source, *target)
        if strike not in replay(load_pair_events(connection, *words)).strikes:
            fields = strike._asdict()
            append_events(connection, [Event(kind=Kind.STRIKE, reviewer=reviewer, **fields)])


def record_undo(workspace: Workspace, number: int, reviewer: str) -> None:
    """Take back one's own vote or note, or anyone's strike."""
    with workspace.database.write() as connection:
        events = load_events(connection, after=number - 1)
        if not (event := events.get(number)) or event.kind == Kind.UNDO:
            raise BadInput("There is nothing there to undo.")
        if event.reviewer != reviewer and event.kind != Kind.STRIKE:
            raise BadInput(f"Only {event.reviewer} can undo that. Cast your own vote instead.")
        if all(later.undoes != number for later in events.values()):
            undo = Event(
                kind=Kind.UNDO,
                adjective=event.adjective,
                noun=event.noun,
                reviewer=reviewer,
                undoes=number,
            )
            append_events(connection, [undo])


def _says_no_more(event: Event, earlier: Event) -> bool:
    same = (event.reviewer, event.kind) == (earlier.reviewer, earlier.kind)
    return same and event.note in (None, earlier.note)
