"""Rule 4: the count filters, repeated until nothing changes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from aspects_db.pipeline.rules.pool import NO_OWNER, Integers, Pool
from aspects_db.spec import Filters, cell_name

_SIDE_NAMES = ("left", "right")


class Drop(NamedTuple):
    """Why a pair is out: the rule, as `status` counts it, and the particulars."""

    rule: str
    reason: str


REJECTED = Drop("rejected", "rejected in review")


@dataclass(frozen=True)
class Filtered:
    links: pd.DataFrame  # those of the pairs that are left
    drops: dict[int, Drop]  # for every other pair


def apply_filters(
    pool: Pool, links: pd.DataFrame, filters: Filters, rejected: Collection[int] = ()
) -> Filtered:
    """Filter `links`, the part of the pool's links that counts under rules 2 and 3."""
    drops = dict(_thin_pairs(pool, links, filters)) | dict.fromkeys(rejected, REJECTED)
    links = links[~links["pair"].isin(list(drops))]
    cell_number = {cell: number for number, cell in enumerate(pool.cells)}
    while True:
        before = len(links)
        for find in (_thin_cells, _thin_nouns, _thin_aspects):
            if failed := dict(find(pool, links, filters)):
                for number, pair in enumerate(pool.pairs):
                    if drop := failed.get(cell_number[pair.noun, pair.aspect]):
                        drops.setdefault(number, drop)
                links = links[~(links["side"] // 2).isin(list(failed))]
        if len(links) == before:
            return Filtered(links, drops)


def count_photos(links: pd.DataFrame, group: Integers, groups: int) -> Integers:
    """The distinct photos in each of `groups` groups, given the group of each link."""
    distinct = pd.unique(links["photo"].to_numpy() * groups + group)
    return np.bincount(distinct % max(groups, 1), minlength=groups)


def count_sides(pool: Pool, links: pd.DataFrame) -> Integers:
    """For each cell, its distinct photos on the left and on the right."""
    return count_photos(links, links["side"].to_numpy(), 2 * len(pool.cells)).reshape(-1, 2)


def new_owner(links: pd.DataFrame) -> pd.Series:
    """Whether each link is its owner's first in its pair. An unknown owner is always a new one."""
    return (links["owner"] == NO_OWNER) | ~links.duplicated(["pair", "owner"])


def noun_fails(images: int, cells: int, filters: Filters) -> bool:
    short = (images < filters.noun_min_images, cells < filters.noun_min_aspects)
    return all(short) if filters.noun_rule == "both" else any(short)


def _thin_pairs(pool: Pool, links: pd.DataFrame, filters: Filters) -> Iterator[tuple[int, Drop]]:
    photos = np.bincount(links["pair"], minlength=len(pool.pairs)).tolist()
    owners = np.bincount(links["pair"][new_owner(links)], minlength=len(pool.pairs)).tolist()
    for pair in range(len(pool.pairs)):
        if photos[pair] < max(filters.pair_min, 1):
            reason = f"{_shortfall(photos[pair], 'photo', filters.pair_min)} (filters.pair_min)"
            yield pair, Drop("pair_min", f"the pair {reason}")
        elif owners[pair] < filters.pair_min_owners:
            reason = _shortfall(owners[pair], "owner", filters.pair_min_owners)
            yield pair, Drop("pair_min_owners", f"the pair {reason} (filters.pair_min_owners)")


def _thin_cells(pool: Pool, links: pd.DataFrame, filters: Filters) -> Iterator[tuple[int, Drop]]:
    for cell, sides in enumerate(count_sides(pool, links)):
        if sides.any() and sides.min() < filters.polarity_min:
            reason = _weak_side(cell_name(*pool.cells[cell]), sides, filters.polarity_min)
            yield cell, Drop("polarity_min", f"{reason} (filters.polarity_min)")


def _thin_nouns(pool: Pool, links: pd.DataFrame, filters: Filters) -> Iterator[tuple[int, Drop]]:
    nouns, noun_of = np.unique([noun for noun, _ in pool.cells], return_inverse=True)
    cell_of_link = links["side"].to_numpy() // 2
    alive = pd.unique(cell_of_link)
    photos = count_photos(links, noun_of[cell_of_link], len(nouns))
    cells = np.bincount(noun_of[alive], minlength=len(nouns))
    for cell, noun in zip(alive.tolist(), noun_of[alive], strict=True):
        if not noun_fails(photos[noun], cells[noun], filters):
            continue
        if cells[noun] < filters.noun_min_aspects:
            rule = "noun_min_aspects"
            reason = _shortfall(cells[noun], "cell", filters.noun_min_aspects)
        else:
            rule = "noun_min_images"
            reason = _shortfall(photos[noun], "photo", filters.noun_min_images)
        yield cell, Drop(rule, f"the noun {nouns[noun]} {reason} (filters.{rule})")


def _thin_aspects(pool: Pool, links: pd.DataFrame, filters: Filters) -> Iterator[tuple[int, Drop]]:
    aspects, aspect_of = np.unique([aspect for _, aspect in pool.cells], return_inverse=True)
    cell_of_link, right = np.divmod(links["side"].to_numpy(), 2)
    photos = count_photos(links, 2 * aspect_of[cell_of_link] + right, 2 * len(aspects))
    for cell in pd.unique(cell_of_link).tolist():
        sides = photos.reshape(-1, 2)[aspect_of[cell]]
        if sides.min() < filters.aspect_min:
            reason = _weak_side(f"the aspect {pool.cells[cell][1]}", sides, filters.aspect_min)
            yield cell, Drop("aspect_min", f"{reason} (filters.aspect_min)")


def _weak_side(name: str, sides: Integers, needed: int) -> str:
    return f"the {_SIDE_NAMES[sides.argmin()]} side of {name} " + _shortfall(
        sides.min(), "photo", needed
    )


def _shortfall(count: int, thing: str, needed: int) -> str:
    return f"has {count:,} {thing}{'' if count == 1 else 's'}, needs {max(needed, 1):,}"
