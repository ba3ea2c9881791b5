"""The survey stage: what a crawl is likely to yield and to cost. It stores no photos."""

import math
import time
from collections import Counter
from dataclasses import dataclass
from statistics import mean

import numpy as np
import pandas as pd

from aspects_db.pipeline.rules.filters import Tally, apply_filters
from aspects_db.pipeline.rules.pool import Cell, Pool
from aspects_db.pipeline.rules.thresholds import THRESHOLDS
from aspects_db.pipeline.sources.flickr.client import Client
from aspects_db.pipeline.sources.flickr.estimating import (
    FIRST_ROUND_CALLS,
    Estimates,
    estimate_tags,
)
from aspects_db.pipeline.sources.flickr.sampling import Periods
from aspects_db.pipeline.sources.flickr.search import PER_PAGE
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
class Survey:
    tags: int
    tags_asked: int
    calls: int
    licensed: Outlook  # under crawl.licenses
    unrestricted: Outlook


def survey(workspace: Workspace, *, progress: Progress = silent) -> Survey:
    spec = workspace.spec
    with Client(workspace) as client:
        lexicon = current_lexicon(workspace)
        ranked = _likeliest_first(lexicon, spec)
        asked = set(ranked[: FIRST_ROUND_CALLS * spec.crawl.tags_per_query])
        # Side by side, so that a very common pair blurs the counts of few other cells.
        pairs = sorted((p for p in lexicon.pairs() if p.tag in asked), key=lambda p: (p[1:], p))
        tags = list(dict.fromkeys(pair.tag for pair in pairs))
        licensed, unrestricted = estimate_tags(client, spec, tags, progress)
    return Survey(
        len(ranked),
        len(asked),
        client.calls,
        _outlook(licensed, pairs, ranked, spec),
        _outlook(unrestricted, pairs, ranked, spec),
    )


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


def _outlook(estimates: Estimates, pairs: list[Pair], ranked: list[str], spec: Spec) -> Outlook:
    crawl = spec.crawl
    usable = {
        tag: min(estimate.photos_within(spec.filters.max_per_owner), crawl.max_per_pair)
        for tag, estimate in estimates.items()
    }
    cells = _judge_cells([pair for pair in pairs if usable[pair.tag]], usable, estimates, spec)
    images = sum(2 * min(c.left, c.right) for c in cells.values() if c.reason is None)

    sampling_calls = len(Periods(0, int(time.time())).newest_first)
    photos, pages = [], []
    for tag in ranked[: len(estimates)]:
        found = estimates[tag].photos
        kept = found if usable[tag] < crawl.max_per_pair else crawl.max_per_pair
        photos.append(kept)
        pages.append(min(found / PER_PAGE, kept / PER_PAGE + sampling_calls))
    calls = math.ceil(len(ranked) / crawl.tags_per_query + _extrapolate(pages, len(ranked)))
    records = round(_extrapolate(photos, len(ranked)))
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


def _extrapolate(asked: list[float] | list[int], tags: int) -> float:
    """Tags that were not asked for are taken to be like the less likely half of those that were."""
    return sum(asked) + (tags - len(asked)) * mean(asked[len(asked) // 2 :] or [0])


def _judge_cells(
    pairs: list[Pair], usable: dict[str, int], estimates: Estimates, spec: Spec
) -> dict[Cell, CellOutlook]:
    pool = _stand_in_pool(pairs, usable, estimates, spec)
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
    pairs: list[Pair], usable: dict[str, int], estimates: Estimates, spec: Spec
) -> Pool:
    """Made-up photos in the estimated numbers, or as many as pass every threshold."""
    plenty = max(1, *(threshold.needed(spec.filters) for threshold in THRESHOLDS))
    sizes = np.array([min(usable[pair.tag], plenty) for pair in pairs], np.int64)
    owners = np.array([estimates[pair.tag].distinct_owners for pair in pairs], np.int64)
    pair, photo = np.arange(len(pairs)).repeat(sizes), np.arange(sizes.sum())
    return Pool.of(pairs, pd.DataFrame({"owner": photo % owners[pair]}), photo, pair)
