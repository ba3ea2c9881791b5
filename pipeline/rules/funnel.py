"""The filter stage: what is left at each step from photos to pairs, and why the rest is not."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from aspects_db.events import Kind
from aspects_db.pipeline.rules.filters import Drop, Filtered, apply_filters, count_sides
from aspects_db.pipeline.rules.pool import NO_OWNER, Pool
from aspects_db.pipeline.rules.usable import (
    on_both_sides,
    over_owner_cap,
    unusable_images,
    without_photos,
)
from aspects_db.pipeline.snapshot import Snapshot

State = Literal["rejected", "dropped", "accepted", "pending"]

# From the first filter to the last, which is how near a dropped cell came to surviving.
_RULES = (
    "rejected",
    "pair_min",
    "pair_min_owners",
    "polarity_min",
    "noun_min_aspects",
    "noun_min_images",
    "aspect_min",
)


@dataclass(frozen=True)
class Step:
    name: str
    photos: int
    lost: dict[str, int]  # since the step before, by reason


@dataclass(frozen=True)
class PairStatus:
    adjective: str
    noun: str
    aspect: str
    polarity: int
    photos: int
    state: State
    reason: str | None
    top_owner_share: float | None


@dataclass(frozen=True)
class CellStatus:
    noun: str
    aspect: str
    left: int  # photos in the pairs that pass their own filters
    right: int
    rule: str | None  # the one that dropped it
    reason: str | None


@dataclass(frozen=True)
class Funnel:
    photos: int  # usable, with a pair, before rule 3
    steps: list[Step]
    pairs: list[PairStatus]
    cells: list[CellStatus]

    @property
    def pending(self) -> list[PairStatus]:
        return [pair for pair in self.pairs if pair.state == "pending"]


def unusable_photos(snapshot: Snapshot) -> dict[int, str]:
    """Rule 2, by all that the workspace knows."""
    fetched = {p: one for p, one in snapshot.outcomes.items() if p not in snapshot.ruled_out}
    return snapshot.ruled_out | unusable_images(fetched, snapshot.spec.filters.duplicate_distance)


def counted_links(snapshot: Snapshot, unusable: dict[int, str]) -> pd.DataFrame:
    """The links that the filters count."""
    links = without_photos(snapshot.links, unusable)
    return links[~over_owner_cap(links, snapshot.spec.filters.max_per_owner)]


def run_filters(snapshot: Snapshot, links: pd.DataFrame) -> Filtered:
    rejected = snapshot.pairs_with(Kind.REJECT)
    return apply_filters(snapshot.pool, links, snapshot.spec.filters, rejected)


def trace_funnel(snapshot: Snapshot, unusable: dict[int, str] | None = None) -> Funnel:
    """Apply rules 1 to 5. `unusable` is by default all that the workspace knows to be so."""
    unusable = unusable_photos(snapshot) if unusable is None else unusable
    links = counted_links(snapshot, unusable)
    filtered = run_filters(snapshot, links)
    return Funnel(
        photos=len(snapshot.pool.photos) - len(unusable),
        steps=_steps(snapshot, unusable, links, filtered),
        pairs=_pairs(snapshot, links, filtered.drops),
        cells=_cells(snapshot.pool, links, filtered.drops),
    )


def _steps(
    snapshot: Snapshot, unusable: dict[int, str], links: pd.DataFrame, filtered: Filtered
) -> list[Step]:
    pool = snapshot.pool
    matched = len(pool.photos)
    usable = matched - len(unusable)

    # A photo is lost with its last link, so each loss is the fall in photos that still have one.
    one_sided = without_photos(pool.links[~on_both_sides(pool.links)], unusable)["photo"].nunique()
    unstruck = without_photos(snapshot.links, unusable)["photo"].nunique()
    counted = left = links["photo"].nunique()
    by_rule = {}
    for rule in _RULES:
        dropped = [pair for pair, drop in filtered.drops.items() if drop.rule == rule]
        links = links[~links["pair"].isin(dropped)]
        by_rule[rule] = left - links["photo"].nunique()
        left -= by_rule[rule]
    uncounted = {
        "tagged with both sides": usable - one_sided,
        "struck out": one_sided - unstruck,
        "max_per_owner": unstruck - counted,
    }
    steps: list[tuple[str, int, dict[str, int]]] = [
        ("stored", snapshot.stored, {}),
        ("with a pair", matched, {"no pair of the lexicon": snapshot.stored - matched}),
        ("usable", usable, dict(sorted(Counter(unusable.values()).items()))),
        ("counted", counted, uncounted),
        ("after the filters", left, by_rule),
    ]
    return [
        Step(name, photos, {k: n for k, n in lost.items() if n}) for name, photos, lost in steps
    ]


def _pairs(snapshot: Snapshot, links: pd.DataFrame, drops: dict[int, Drop]) -> list[PairStatus]:
    photos = np.bincount(links["pair"], minlength=len(snapshot.pool.pairs)).tolist()
    by_owner = links[links["owner"] != NO_OWNER].groupby(["pair", "owner"]).size()
    top_owner = by_owner.groupby("pair").max().to_dict()
    statuses = []
    for number, pair in enumerate(snapshot.pool.pairs):
        if not photos[number]:
            continue
        verdict = snapshot.review.verdicts.get((pair.adjective, pair.noun))
        state: State
        reason: str | None
        if drop := drops.get(number):
            state, reason = "rejected" if verdict == Kind.REJECT else "dropped", drop.reason
        elif verdict == Kind.ACCEPT_UNSEEN:
            state, reason = "accepted", "accepted unseen"
        else:
            state = "accepted" if verdict else "pending"
            reason = snapshot.review.waits_for(pair[:2])
        share = round(top_owner[number] / photos[number], 4) if number in top_owner else None
        statuses.append(PairStatus(*pair, photos[number], state, reason, share))
    return statuses


def _cells(pool: Pool, links: pd.DataFrame, drops: dict[int, Drop]) -> list[CellStatus]:
    by_themselves = [pair for pair, drop in drops.items() if drop.rule in _RULES[:3]]
    counts = count_sides(pool, links[~links["pair"].isin(by_themselves)]).tolist()
    statuses = []
    pairs_of = links.groupby(links["side"] // 2)["pair"].unique()
    for cell, pairs in zip(pairs_of.index.tolist(), pairs_of, strict=True):
        rule = reason = None
        if all(pair in drops for pair in pairs):
            rule, reason = max((drops[p] for p in pairs), key=lambda d: _RULES.index(d.rule))
            if rule in _RULES[:3]:
                reason = "none of its pairs is left"
        (noun, aspect), (left, right) = pool.cells[cell], counts[cell]
        statuses.append(CellStatus(noun, aspect, left, right, rule, reason))
    return statuses
