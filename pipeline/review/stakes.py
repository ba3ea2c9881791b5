"""What hangs on each pair: the order of the queue, and what a rejection would cost."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aspects_db.events import Kind
from aspects_db.pipeline.rules.filters import Drop, apply_filters, count_sides
from aspects_db.pipeline.rules.funnel import run_filters
from aspects_db.pipeline.rules.pool import Cell, Integers
from aspects_db.pipeline.snapshot import Snapshot
from aspects_db.thesaurus.lexicon import RIGHT


@dataclass(frozen=True)
class Cost:
    """Of rejecting one pair. A cell's size is twice its smaller side, before photos are shared."""

    size: int
    size_after: int
    side_after: int  # the photos that the pair's side would keep
    fallen: dict[Cell, Drop]  # the pair's own cell first
    dropped: list[int]  # the other pairs that would go


class Stakes:
    """The filters' result under one set of rejections."""

    def __init__(self, snapshot: Snapshot, counted: pd.DataFrame) -> None:
        self._pool, self._filters = pool, _ = snapshot.pool, snapshot.spec.filters
        self._costs: dict[int, Cost] = {}
        filtered = run_filters(snapshot, counted)
        self.rejected = snapshot.pairs_with(Kind.REJECT)
        self.links, self.drops = filtered.links, filtered.drops
        cells = {cell: number for number, cell in enumerate(pool.cells)}
        self.side_of = [2 * cells[p.noun, p.aspect] + (p.polarity == RIGHT) for p in pool.pairs]
        self._sides = count_sides(pool, self.links).ravel()
        self._photos = np.bincount(self.links["pair"], minlength=len(pool.pairs))
        # The photos that a pair's side has through no other pair.
        claims = pd.Index(self.links["photo"] * len(self._sides) + self.links["side"])
        alone = self.links["pair"].to_numpy()[~claims.duplicated(keep=False)]
        self._own = np.bincount(alone, minlength=len(pool.pairs))
        self.order = self._order()

    def cost(self, pair: int) -> Cost:
        """Exact, for a pair that the filters have left."""
        if pair not in self._costs:
            pool, side = self._pool, self.side_of[pair]
            this, that = int(self._sides[side]), int(self._sides[side ^ 1])
            kept, drops = this - int(self._own[pair]), {}
            if not self._is_safe(side, kept):
                drops = apply_filters(pool, self.links, self._filters, [pair]).drops
            dropped = [other for other in self.order if other in drops and other != pair]
            dropped.sort(key=lambda other: (self.side_of[other] // 2 != side // 2, other))
            fallen = {pool.cells[self.side_of[other] // 2]: drops[other] for other in dropped}
            after = 0 if pool.cells[side // 2] in fallen else 2 * min(kept, that)
            self._costs[pair] = Cost(2 * min(this, that), after, kept, fallen, dropped)
        return self._costs[pair]

    def _is_safe(self, side: int, kept: int) -> bool:
        """Whether a side can surely shrink to `kept` with nothing falling, as most can.

        A noun has at least the photos of its largest cell, and an aspect of its largest sides.
        """
        filters, cells = self._filters, self._pool.cells
        sides = self._sides.copy()
        sides[side] = kept
        counts, (noun, aspect) = sides.reshape(-1, 2), cells[side // 2]
        return bool(
            kept >= max(filters.polarity_min, 1)
            and counts[[c[0] == noun for c in cells]].sum(axis=1).max() >= filters.noun_min_images
            and counts[[c[1] == aspect for c in cells], side % 2].max() >= filters.aspect_min
        )

    def _order(self) -> list[int]:
        """First the pairs that a cell cannot do without, since rejecting one spares the review of
        all that falls with it. Then by the images at stake, then by photos.

        It looks no further than the pair's cell and noun, so that it is quick for any queue.
        """
        if self.links.empty:
            return []
        filters, side = self._filters, np.array(self.side_of)
        sizes = 2 * self._sides.reshape(-1, 2).min(axis=1)
        kept, cell = self._sides[side] - self._own, side // 2
        topples = kept < filters.polarity_min
        lost = sizes[cell] - np.where(topples, 0, 2 * np.minimum(kept, self._sides[side ^ 1]))
        if filters.noun_rule == "either":
            noun = pd.factorize(pd.Index([noun for noun, _ in self._pool.cells]))[0]
            too_few = _totals(noun, sizes > 0) <= filters.noun_min_aspects
            lost = np.where(topples & too_few[cell], _totals(noun, sizes)[cell], lost)
        order = np.lexsort((-self._photos, -lost, ~topples))
        return [pair for pair in order.tolist() if pair not in self.drops]


def _totals(group: Integers, values: Integers | np.typing.NDArray[np.bool_]) -> Integers:
    """For each item, the sum of the values in its group."""
    return np.bincount(group, values).astype(np.int64)[group]
