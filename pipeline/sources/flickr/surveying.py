"""The survey stage: what a crawl is likely to yield and to cost. It stores no photos."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from statistics import mean

import numpy as np
import pandas as pd

from aspects_db.pipeline.rules.filters import Tally, apply_filters
from aspects_db.pipeline.rules.pool import Cell, Pool
from aspects_db.pipeline.rules.thresholds import THRESHOLDS
from aspects_db.pipeline.sources.flickr.client import Client
from aspects_db.pipeline.sources.flickr.estimating import (
    FIRST_ROUND_CALLS,
    Amount,
    Estimates,
    estimate_tags,
)
from aspects_db.pipeline.sources.flickr.forecasting import Forecast, Forecaster, pages
from aspects_db.pipeline.sources.flickr.kinds import Kind, Kinds
from aspects_db.progress import Progress, silent
from aspects_db.spec import Spec
from aspects_db.thesaurus.lexicon import LEFT, RIGHT, Lexicon, Pair
from aspects_db.workspace import Workspace
from aspects_db.workspace.lexicon import current_lexicon

# Rules of thumb, not measurements of Flickr.
_BYTES_PER_PIXEL = 0.5
_BYTES_PER_RECORD = 500
_DOWNLOADS_PER_IMAGE = 1.1


@dataclass(frozen=True)
class CellOutlook:
    left: int
    right: int
    reason: str | None  # why it is unlikely to survive


@dataclass(frozen=True)
class Outlook:
    cells: dict[Cell, CellOutlook]  # those with any photo
    photos: int
    images: int  # in a balanced release of the likely cells
    calls: int
    crawl_hours: float
    download_hours: float
    disk_bytes: int

    @property
    def likely(self) -> list[Cell]:
        return [cell for cell, outlook in self.cells.items() if outlook.reason is None]


@dataclass(frozen=True)
class KindOutlook:
    on: bool  # in the spec
    photos: int  # beyond those of the earlier kinds that are on
    calls: int
    likely: int  # cells, with this kind and the earlier ones that are on


@dataclass(frozen=True)
class Survey:
    tags: int
    tags_asked: int
    calls: int
    licensed: Outlook  # under crawl.licenses
    unrestricted: Outlook
    kinds: dict[Kind, KindOutlook] = field(default_factory=dict)  # under crawl.licenses


@dataclass(frozen=True)
class _Crawl:
    """The outcome of some kinds of search."""

    amounts: Mapping[str, Amount]  # by a pair's own tag
    photos: float = 0
    calls: float = 0

    def and_then(self, forecast: Forecast, cap: int, factor: float = 1) -> "_Crawl":
        def room(pair: str) -> float:
            return max(cap - self.amounts.get(pair, Amount()).usable, 0)

        amounts, photos = dict(self.amounts), 0.0
        for pair, found in forecast.amounts.items():
            if found.photos and room(pair):
                kept = _within(found.times(factor), room(pair))
                amounts[pair] = amounts.get(pair, Amount()) + kept
                photos += kept.photos / forecast.share
        calls = math.ceil(forecast.calls(room, factor) / forecast.share)
        return _Crawl(amounts, self.photos + photos, self.calls + calls)


def survey(workspace: Workspace, *, all_kinds: bool = False, progress: Progress = silent) -> Survey:
    """With `all_kinds`, also for the kinds of search that [matching] leaves off."""
    spec, cap = workspace.spec, workspace.spec.crawl.max_per_pair
    with Client(workspace) as client:
        lexicon = current_lexicon(workspace)
        kinds, ranked = Kinds(lexicon, spec), _likeliest_first(lexicon, spec)
        asked = set(ranked[: FIRST_ROUND_CALLS * spec.crawl.tags_per_query])
        # Side by side, so that a very common pair blurs the counts of few other cells.
        pairs = sorted(lexicon.pairs(), key=lambda pair: (pair[1:], pair))
        tags = list(dict.fromkeys(pair.tag for pair in pairs if pair.tag in asked))
        licensed, unrestricted = (
            _amounts(estimates, spec) for estimates in estimate_tags(client, spec, tags, progress)
        )
        forecaster = Forecaster(client, spec, kinds, licensed, ranked, progress)
        surveyed = list(kinds.matchers) if all_kinds else kinds.on
        forecasts = {kind: forecaster.forecast(kind) for kind in surveyed if kind != Kind.TAGS}
    if Kind.TITLES in kinds.on and (both := forecasts.get(Kind.DESCRIPTIONS)):
        forecasts[Kind.DESCRIPTIONS] = replace(both, calls=lambda *_: 0)  # the same searches

    # The other kinds are taken to gain as much from more licences as joined tags do.
    factor = max(_photos(unrestricted.values()) / max(_photos(licensed.values()), 1), 1)
    ours, anyones, by_kind = _Crawl({}), _Crawl({}), {}
    for kind in surveyed:
        if kind == Kind.TAGS:
            after, wider = (_joined(found, ranked, spec) for found in (licensed, unrestricted))
        else:
            after = ours.and_then(forecasts[kind], cap)
            wider = anyones.and_then(forecasts[kind], cap, factor)
        photos, calls = round(after.photos - ours.photos), round(after.calls - ours.calls)
        likely = len(_outlook(after, pairs, spec).likely)
        by_kind[kind] = KindOutlook(kind in kinds.on, photos, calls, likely)
        if kind in kinds.on:
            ours, anyones = after, wider
    outlooks = _outlook(ours, pairs, spec), _outlook(anyones, pairs, spec)
    return Survey(len(ranked), len(asked), client.calls, *outlooks, by_kind)


def _likeliest_first(lexicon: Lexicon, spec: Spec) -> list[str]:
    """Tags, with each side's own words first and then its shortest, which tend to be common."""
    seeds = {word for aspect in spec.aspects.values() for word in (*aspect.left, *aspect.right)}
    places = {
        word: place
        for sides in lexicon.aspects.values()
        for side in (sides.left, sides.right)
        for place, word in enumerate(sorted(side, key=lambda word: (word not in seeds, len(word))))
    }
    pairs = sorted(lexicon.pairs(), key=lambda pair: places[pair.adjective])
    return list(dict.fromkeys(pair.tag for pair in pairs))


def _amounts(estimates: Estimates, spec: Spec) -> dict[str, Amount]:
    return {tag: found.amount(spec.filters.max_per_owner) for tag, found in estimates.items()}


def _photos(amounts: Iterable[Amount]) -> float:
    return sum(amount.photos for amount in amounts)


def _within(found: Amount, room: float) -> Amount:
    return found if found.usable < room else Amount(room, room, found.owners)


def _joined(amounts: Mapping[str, Amount], ranked: list[str], spec: Spec) -> _Crawl:
    kept = {tag: _within(amounts[tag], spec.crawl.max_per_pair) for tag in ranked[: len(amounts)]}
    read = [pages(amounts[t].photos, amounts[t].photos, kept[t].photos) for t in kept]
    calls = len(ranked) / spec.crawl.tags_per_query + _extrapolate(read, len(ranked))
    photos = _extrapolate([amount.photos for amount in kept.values()], len(ranked))
    return _Crawl(kept, photos, math.ceil(calls))


def _outlook(outcome: _Crawl, pairs: list[Pair], spec: Spec) -> Outlook:
    crawl = spec.crawl
    usable = Counter({tag: round(amount.usable) for tag, amount in outcome.amounts.items()})
    cells = _judge_cells(
        [pair for pair in pairs if usable[pair.tag]], usable, outcome.amounts, spec
    )
    images = sum(2 * min(c.left, c.right) for c in cells.values() if c.reason is None)
    calls, records = round(outcome.calls), round(outcome.photos)
    downloads = images * _DOWNLOADS_PER_IMAGE
    image_bytes = 0.75 * crawl.image_size**2 * _BYTES_PER_PIXEL
    return Outlook(
        cells,
        records,
        images,
        calls,
        crawl_hours=calls / crawl.calls_per_hour,
        download_hours=downloads / crawl.downloads_per_second / 3600,
        disk_bytes=round((downloads + images) * image_bytes + records * _BYTES_PER_RECORD),
    )


def _extrapolate(asked: list[float], tags: int) -> float:
    """Tags that were not asked for are taken to be like the less likely half of those that were."""
    return sum(asked) + (tags - len(asked)) * mean(asked[len(asked) // 2 :] or [0])


def _judge_cells(
    pairs: list[Pair], usable: dict[str, int], amounts: Mapping[str, Amount], spec: Spec
) -> dict[Cell, CellOutlook]:
    pool = _stand_in_pool(pairs, usable, amounts, spec)
    drops = apply_filters(Tally(pool, pool.links), spec.filters).drops
    sides: Counter[tuple[Cell, int]] = Counter()
    reasons: dict[Cell, str | None] = {}
    for number, pair in enumerate(pairs):
        cell, drop = (pair.noun, pair.aspect), drops.get(number)
        if drop and drop.rule.startswith("pair_"):
            reasons.setdefault(cell, "no pair has enough photos and owners")
        else:
            reasons[cell] = drop.reason if drop else None
            sides[cell, pair.polarity] += usable[pair.tag]
    return {
        cell: CellOutlook(sides[cell, LEFT], sides[cell, RIGHT], reasons[cell])
        for cell in pool.cells
    }


def _stand_in_pool(
    pairs: list[Pair], usable: dict[str, int], amounts: Mapping[str, Amount], spec: Spec
) -> Pool:
    """Made-up photos in the estimated numbers, or as many as pass every threshold."""
    plenty = max(1, *(threshold.needed(spec.filters) for threshold in THRESHOLDS))
    sizes = np.array([min(usable[pair.tag], plenty) for pair in pairs], np.int64)
    owners = np.array([max(round(amounts[pair.tag].owners), 1) for pair in pairs], np.int64)
    pair, photo = np.arange(len(pairs)).repeat(sizes), np.arange(sizes.sum())
    return Pool.of(pairs, pd.DataFrame({"owner": photo % owners[pair]}), photo, pair)
