"""Approving what a page showed, and nothing else."""

import hashlib
import json
from typing import NamedTuple

from aspects_db.errors import AspectsDbError
from aspects_db.pipeline.review.approval import Pending, approve_snapshot
from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.rules.approval import approval_digest
from aspects_db.pipeline.rules.snapshot import Snapshot
from aspects_db.workspace import Workspace


class Basis(NamedTuple):
    """What a page was drawn from."""

    last_event: int
    settings: str
    queue: str
    approved_at: float


def basis_of(board: Board) -> Basis:
    snapshot = board.snapshot
    return Basis(
        board.review.last_event,
        approval_digest(snapshot.lexicon, snapshot.spec.filters, board.review),
        hashlib.sha256(json.dumps(sorted(board.queue)).encode()).hexdigest(),
        snapshot.approval.at if snapshot.approval else 0,
    )


def approve_on_basis(
    workspace: Workspace, snapshot: Snapshot, basis: Basis, reviewer: str, pending: Pending | None
) -> None:
    """Approve a fresh snapshot, unless it differs from the one that the reviewer saw."""
    board = Board.of(snapshot)
    now, last = basis_of(board), snapshot.approval
    just_given = last and last.at != basis.approved_at and not snapshot.why_unapproved
    if just_given and last and (last.reviewer, last.pending) == (reviewer, pending):
        return  # the form was sent twice
    if now.last_event != basis.last_event:
        names = {e.reviewer for n, e in board.review.standing.items() if n > basis.last_event}
        change = f"{' and '.join(sorted(names)) or 'an undo'} changed the verdicts"
    elif now.settings != basis.settings:
        change = "the lexicon, the filters or review.reviewers_per_pair changed"
    elif now.queue != basis.queue:
        change = f"the photos changed the queue, which now holds {len(board.queue):,},"
    elif board.queue and not pending:
        raise AspectsDbError("Not approved: choose what to do with the pending pairs.")
    else:
        approve_snapshot(workspace, snapshot, reviewer, pending)
        return
    raise AspectsDbError(
        f"Not approved: {change} after the page was drawn. Look again, then approve."
    )
