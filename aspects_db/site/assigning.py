"""Sharing out the queue, so that reviewers who work at once do not double each other's work."""

import threading
import time
from collections import Counter
from dataclasses import dataclass, field

from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.rules.verdicts import Words

AHEAD = 3  # pairs that a browser holds ready
_ABSENT_SECONDS = 30


@dataclass
class _Assignment:
    showing: Words | None = None
    ahead: list[Words] = field(default_factory=list)
    skipped: list[Words] = field(default_factory=list)
    seen_at: float = 0


class Assigner:
    """An assignment is a preference, never a lock: anyone may vote on any pair."""

    def __init__(self) -> None:
        self._assignments: dict[str, _Assignment] = {}
        self._lock = threading.Lock()

    def skip(self, reviewer: str, words: Words, *, undo: bool = False) -> None:
        with self._lock:
            own = self._assignments.setdefault(reviewer, _Assignment())
            own.skipped = [other for other in own.skipped if other != words]
            if not undo:
                own.skipped.append(words)

    def assign(self, board: Board, reviewer: str, showing: Words | None) -> list[Words]:
        """The pairs that come after the one on a reviewer's screen."""
        with self._lock:
            own = self._assignments.setdefault(reviewer, _Assignment())
            others = self._others(reviewer)
            screens = Counter(other.showing for other in others.values())
            held = screens + Counter(words for other in others.values() for words in other.ahead)
            skipped = {words: place for place, words in enumerate(own.skipped)}
            kept = {words: place for place, words in enumerate([own.showing, *own.ahead])}

            def reluctance(words: Words) -> tuple[int, ...]:
                votes = len(board.review.votes.get(words, ()))
                wanted = max(1, board.review.reviewers_per_pair - votes)
                taken = held[words] >= wanted and words not in kept
                return skipped.get(words, -1), screens[words] >= wanted, taken

            # Only pairs that someone has met can be less welcome than the rest.
            met = held.keys() | skipped.keys() | kept.keys()
            free = {
                words: reluctance(words) if words in met else (-1, False, False)
                for words in board.queue_for(reviewer)
                if words != showing
            }
            ahead: list[Words] = []
            while free and len(ahead) < AHEAD:
                # One rejection can drop a whole noun, and should not empty the assignment with it.
                nouns = {words[1] for words in (showing, *ahead) if words}
                ahead.append(
                    min(free, key=lambda w: (free[w], kept.get(w, len(kept)), w[1] in nouns))
                )
                del free[ahead[-1]]
            own.showing, own.ahead, own.seen_at = showing, ahead, time.monotonic()
            return ahead

    def company(self, reviewer: str, words: Words | None) -> list[str]:
        """The others who have this pair on their screens."""
        with self._lock:
            others = self._others(reviewer).items()
            return sorted(name for name, other in others if words and other.showing == words)

    def _others(self, reviewer: str) -> dict[str, _Assignment]:
        since = time.monotonic() - _ABSENT_SECONDS
        return {
            n: other
            for n, other in self._assignments.items()
            if n != reviewer and other.seen_at > since
        }
