"""The review as it stands: a snapshot that is slow to take, with fresh verdicts laid over it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from aspects_db.events import Approval, Kind
from aspects_db.pipeline.review.stakes import Stakes
from aspects_db.pipeline.rules.funnel import (
    Funnel,
    State,
    counted_links,
    trace_funnel,
    unusable_photos,
)
from aspects_db.pipeline.rules.pool import Integers
from aspects_db.pipeline.rules.verdicts import Review, Words
from aspects_db.pipeline.snapshot import Snapshot


@dataclass(frozen=True)
class Board:
    snapshot: Snapshot  # without its outcomes, which are many and are summed up in `unusable`
    unusable: dict[int, str]
    links: pd.DataFrame  # those that the filters count, in rank order
    stakes: Stakes

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        unusable = unusable_photos(snapshot)
        links = counted_links(snapshot, unusable)
        return cls(replace(snapshot, outcomes={}), unusable, links, Stakes(snapshot, links))

    def updated(self, review: Review, approval: Approval | None) -> Self:
        """The same photos under a later log. Only strikes and rejections cost a recount."""
        snapshot = replace(self.snapshot, review=review, approval=approval)
        links, stakes = self.links, self.stakes
        if review.strikes != self.review.strikes:
            links = counted_links(snapshot, self.unusable)
        if links is not self.links or snapshot.pairs_with(Kind.REJECT) != stakes.rejected:
            stakes = Stakes(snapshot, links)
        return type(self)(snapshot, self.unusable, links, stakes)

    @property
    def review(self) -> Review:
        return self.snapshot.review

    @cached_property
    def funnel(self) -> Funnel:
        return trace_funnel(self.snapshot, self.unusable)

    @cached_property
    def numbers(self) -> dict[Words, int]:
        """The pool's number for each pair that has a photo."""
        return {pair[:2]: number for number, pair in enumerate(self.snapshot.pool.pairs)}

    @cached_property
    def queue(self) -> list[Words]:
        """The pending pairs, those that decide most first."""
        pairs = (self.snapshot.pool.pairs[number][:2] for number in self.stakes.order)
        return [words for words in pairs if words not in self.review.verdicts]

    @cached_property
    def tally(self) -> dict[State, int]:
        """The pairs in review, which leaves out those that the filters drop."""
        return {
            "accepted": len(self.stakes.order) - len(self.queue),
            "rejected": len(self.stakes.rejected),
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
        """A pair's state and the reason for it, as `status` gives them."""
        verdict = self.review.verdicts.get(words)
        if drop := self.stakes.drops.get(self.numbers[words]):
            return "rejected" if verdict == Kind.REJECT else "dropped", drop.reason
        if verdict == Kind.ACCEPT_UNSEEN:
            return "accepted", "accepted unseen"
        return "accepted" if verdict else "pending", self.review.waits_for(words)

    def pair_links(self, words: Words) -> pd.DataFrame:
        return self.links[self.links["pair"] == self.numbers[words]]

    def opposite_links(self, words: Words) -> pd.DataFrame:
        """The other side of a pair's cell: what is left of it, or else all that it had."""
        side = self.stakes.side_of[self.numbers[words]] ^ 1
        for links in (self.stakes.links, self.links):
            if len(opposite := links[links["side"] == side]):
                break
        return opposite

    def opposites(self, words: Words) -> list[str]:
        """The adjectives of those links, the commonest first."""
        counts = np.bincount(self.opposite_links(words)["pair"])
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return [self.snapshot.pool.pairs[pair].adjective for pair in order]

    def rows(self, links: pd.DataFrame) -> Integers:
        """The database rows of these links' photos, in the order in which a release draws."""
        photos = pd.unique(links["photo"].to_numpy())
        return np.asarray(self.snapshot.pool.photos["row"].to_numpy()[photos])
