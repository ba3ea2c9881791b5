"""Approving what a page showed, and nothing else."""

import hashlib
import json
import threading
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from cachetools import LRUCache

from aspects_db.pipeline.release.ledger import read_past
from aspects_db.pipeline.release.planning import plan_release
from aspects_db.pipeline.review.approval import Pending, approve_snapshot
from aspects_db.pipeline.review.board import Board
from aspects_db.site.monitor import Monitor
from aspects_db.spec import cell_name
from aspects_db.wording import counted

Sizes = dict[str, int]
"""A release's images, by the cell's name."""

_PAGES_REMEMBERED = 200
_NAMED = 8
_FORGOTTEN = "The review, the spec or the photos have changed, and the site has restarted since."


@dataclass(frozen=True)
class Basis:
    """What a page was drawn from."""

    last_event: int
    settings: dict[str, str]  # the whole spec, by dotted key
    lexicon: str
    queue: list[str]

    @classmethod
    def of(cls, board: Board) -> Self:
        snapshot = board.snapshot
        return cls(
            board.review.last_event,
            dict(_flattened(snapshot.spec.model_dump(mode="json"))),
            _digest(snapshot.lexicon.model_dump(include={"aspects", "nouns", "excluded_pairs"})),
            sorted(f"“{' '.join(words)}”" for words in board.queue),
        )


class Approver:
    """A form carries only digests of what it showed. What they stand for is remembered here."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._shown: LRUCache[str, Any] = LRUCache(_PAGES_REMEMBERED)
        self._lock, self._approving = threading.Lock(), threading.Lock()
        self._granted: object = None
        self.refusals: dict[str, list[str]] = {}  # by reviewer, until their next overview

    def remember(self, shown: Basis | Sizes) -> str:
        digest = _digest(asdict(shown) if isinstance(shown, Basis) else shown)
        with self._lock:
            self._shown[digest] = shown
        return digest

    def sizes(self, board: Board, pending: Pending | None) -> Sizes:
        past = read_past(self._monitor.workspace)
        plan = plan_release(board.snapshot, past, with_pending=pending == "accept")
        return {cell_name(cell.noun, cell.aspect): cell.images for cell in plan.cells}

    def approve(
        self, reviewer: str, basis: str, preview: str, pending: Pending | None
    ) -> list[str]:
        """Approve, or else say why not."""
        with self._approving:
            board = self._monitor.fresh()
            snapshot, form = board.snapshot, (reviewer, basis, preview, pending)
            if form == self._granted and not snapshot.why_unapproved:
                return []  # it was sent twice
            changes = []
            if basis != self.remember(now := Basis.of(board)):
                before = self._recall(basis)
                changes += list(_changes(before, now, board)) if before else [_FORGOTTEN]
            elif board.queue and not pending:
                return ["Choose what to do with the pending pairs."]
            sizes = self.sizes(board, pending)
            if preview and preview != self.remember(sizes):
                before = self._recall(preview)
                changes += [_FORGOTTEN] if before is None else [_resized(before, sizes)]
            if changes:
                return ["Since your page was drawn:", *dict.fromkeys(changes)]
            if not sizes:
                return ["No cell would meet the thresholds, so there is no release to approve."]
            approve_snapshot(self._monitor.workspace, snapshot, reviewer, pending)
            self._granted = form
            return []

    def _recall(self, digest: str) -> Any:
        with self._lock:
            return self._shown.get(digest)


def _changes(before: Basis, now: Basis, board: Board) -> Iterator[str]:
    if now.last_event != before.last_event:
        standing = board.review.standing.items()
        names = {event.reviewer for n, event in standing if n > before.last_event}
        yield f"{' and '.join(sorted(names)) or 'An undo'} changed the verdicts or the strike-outs."
    for key in sorted(before.settings.keys() | now.settings.keys()):
        if (old := before.settings.get(key, "unset")) != (new := now.settings.get(key, "unset")):
            yield f"{key} changed from {old} to {new}."
    if now.lexicon != before.lexicon:
        yield "The lexicon changed."
    if joined := sorted(set(now.queue) - set(before.queue)):
        yield f"{counted(len(joined), 'pair')} joined the queue: {_some(joined)}."
    if left := sorted(set(before.queue) - set(now.queue)):
        yield f"{counted(len(left), 'pair')} left the queue: {_some(left)}."


def _resized(before: Sizes, now: Sizes) -> str:
    cells = [
        f"{cell} from {before.get(cell, 0):,} to {now.get(cell, 0):,}"
        for cell in sorted(before.keys() | now.keys())
        if before.get(cell) != now.get(cell)
    ]
    return f"The release changed: {_some(cells)}."


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
