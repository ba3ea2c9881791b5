"""The one call that the review screen makes: here is what I did, what comes next?"""

from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field, StringConstraints

from aspects_db.events import Event, Kind
from aspects_db.pipeline.review import recording
from aspects_db.pipeline.rules.verdicts import Words
from aspects_db.site.assigning import AHEAD
from aspects_db.site.context import TheVisit, Visit, visit_of
from aspects_db.site.templating import pair_key

router = APIRouter()

_Word = Annotated[str, StringConstraints(min_length=1, max_length=200)]
_Id = Annotated[int, Field(ge=0, lt=2**63)]
_Note = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=recording.MAX_NOTE_LENGTH)
]


class Action(BaseModel):
    kind: Literal["accept", "reject", "skip", "note", "strike", "strike owner", "undo"]
    pair: tuple[_Word, _Word]
    note: _Note = ""
    seen: _Id = 0  # the last event that the sheet knew of
    target: _Id = 0  # the photo's row for a strike, the event for an undo


class Step(BaseModel):
    action: Action | None = None
    showing: tuple[_Word, _Word] | None = None
    queue: Literal["pending", "disagreements"] = "pending"


@router.post("/api/step")
def step(visit: TheVisit, body: Step) -> dict[str, Any]:
    notice = None
    if body.action:
        notice = _record(visit, body.action)
        visit = visit_of(visit.site, visit.reviewer)
    board, assigner = visit.board, visit.site.assigner
    if body.queue == "pending":
        ahead = assigner.assign(board, visit.reviewer, body.showing)
    else:
        ahead = [w for w in board.disagreements if body.showing and w >= body.showing]
        ahead = [words for words in ahead if words != body.showing][:AHEAD]
    return {
        "version": visit.version,
        "ahead": list(map(pair_key, ahead)),
        "tally": board.tally,
        "disagreements": len(board.disagreements),
        "company": assigner.company(visit.reviewer, body.showing),
        "undo": _last_deed(visit),
        "notice": notice,
        "problems": list(visit.site.monitor.problems.values()),
    }


def _record(visit: Visit, action: Action) -> str | None:
    """Log an action, and return what its reviewer should be told."""
    workspace, reviewer, words = visit.site.monitor.workspace, visit.reviewer, action.pair

    def event(kind: Kind) -> Event:
        note = action.note or None
        return Event(kind=kind, adjective=words[0], noun=words[1], reviewer=reviewer, note=note)

    match action.kind:
        case "accept" | "reject":
            opposed = recording.record_vote(workspace, event(Kind(action.kind)), action.seen)
            return _surprise(visit, words, opposed)
        case "note":
            recording.record_note(workspace, event(Kind.NOTE))
        case "skip":
            visit.site.assigner.skip(reviewer, words)
        case "strike" | "strike owner":
            whole = action.kind == "strike owner"
            recording.record_strike(workspace, words, reviewer, action.target, whole_owner=whole)
        case "undo":
            recording.record_undo(workspace, action.target, reviewer)
    return None


def _surprise(visit: Visit, words: Words, opposed: list[Event]) -> str | None:
    name = f"“{' '.join(words)}”"
    if words not in visit.board.numbers:
        return f"Your vote is kept, but {name} has left the lexicon or has no photo."
    if opposed and visit.board.review.reviewers_per_pair == 1:
        other = opposed[-1]
        return (
            f"{other.reviewer} had just {other.kind}ed {name}. Both votes are kept; yours stands."
        )
    return None


def _last_deed(visit: Visit) -> dict[str, Any] | None:
    """What an undo would take back."""
    for number, event in reversed(visit.board.review.standing.items()):
        if event.reviewer == visit.reviewer and event.kind != Kind.ACCEPT_UNSEEN:
            words = event.adjective, event.noun
            return {"event": number, "kind": event.kind, "pair": words, "key": pair_key(words)}
    return None
