"""The review as it stands: a snapshot that is slow to take, with fresh verdicts laid over it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from aspects_db.events import Approval, Kind
from aspects_db.pipeline.rules.funnel import Funnel, trace_funnel
from aspects_db.pipeline.rules.pool import Integers
from aspects_db.pipeline.rules.queue import Cost, cost_of_rejecting
from aspects_db.pipeline.rules.snapshot import Snapshot, State
from aspects_db.pipeline.rules.verdicts import Review, Words


@dataclass(frozen=True)
class Board:
    snapshot: Snapshot

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        """With the counting done, so that no reviewer waits for it."""
        _ = snapshot.in_review
        return cls(snapshot)

    def updated(self, review: Review, approval: Approval | None) -> Self:
        return self.of(self.snapshot.with_review(review, approval))

    @property
    def review(self) -> Review:
        return self.snapshot.review

    @cached_property
    def funnel(self) -> Funnel:
        return trace_funnel(self.snapshot)

    @property
    def numbers(self) -> dict[Words, int]:
        return self.snapshot.pool.numbers

    @cached_property
    def queue(self) -> list[Words]:
        """The pending pairs, those that decide most first."""
        pairs = (self.snapshot.pool.pairs[number][:2] for number in self.snapshot.in_review)
        return [words for words in pairs if words not in self.review.verdicts]

    @cached_property
    def tally(self) -> dict[State, int]:
        """The pairs in review, which leaves out those that the filters drop."""
        return {
            "accepted": len(self.snapshot.in_review) - len(self.queue),
            "rejected": len(self.snapshot.pairs_with(Kind.REJECT)),
            "pending": len(self.queue),
        }

    @cached_property
    def disagreements(self) -> list[Words]:
        """Those that matter: the pair is rejected, or passes the filters."""
        disputed = sorted(set(self.review.disagreements) & set(self.numbers))
        return [words for words in disputed if self.state(words)[0] != "dropped"]

    def queue_for(self, reviewer: str) -> list[Words]:
        return [words for words in self.queue if reviewer not in self.review.votes.get(words, ())]

    def state(self, words: Words) -> tuple[State, str | None]:
        return self.snapshot.state(self.numbers[words])

    def cost(self, words: Words) -> Cost:
        snapshot = self.snapshot
        return cost_of_rejecting(self.numbers[words], snapshot.filtered, snapshot.spec.filters)

    def pair_links(self, words: Words) -> pd.DataFrame:
        links = self.snapshot.tally.links
        return links[links["pair"] == self.numbers[words]]

    def opposite_links(self, words: Words) -> pd.DataFrame:
        """The other side of a pair's cell: what is left of it, or else all that it had."""
        pair, links = self.snapshot.pool.groups.loc[self.numbers[words]], self.snapshot.tally.links
        links = links[links["cell"] == pair["cell"]]
        opposite = links[links["polarity"] != pair["polarity"]]
        kept = opposite[self.snapshot.filtered.kept[opposite["pair"]]]
        return kept if len(kept) else opposite

    def opposites(self, words: Words) -> list[str]:
        """The adjectives of those links, the commonest first."""
        counts = np.bincount(self.opposite_links(words)["pair"])
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return [self.snapshot.pool.pairs[pair].adjective for pair in order]

    def rows(self, links: pd.DataFrame) -> Integers:
        """The database rows of these links' photos, in the order in which a release draws."""
        photos = pd.unique(links["photo"].to_numpy())
        return np.asarray(self.snapshot.pool.photos["row"].to_numpy()[photos])
