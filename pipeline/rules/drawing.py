"""Rule 9: select, fetch, discard and select again, until every selected photo is an image."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aspects_db.db.downloads import Outcome
from aspects_db.pipeline.rules.balance import REACHED, RELEASED_HERE, balance, bound_if_inexact
from aspects_db.pipeline.rules.filters import apply_filters, new_owner
from aspects_db.pipeline.rules.history import TORN, Earlier, History
from aspects_db.pipeline.rules.owner_splits import split_owners
from aspects_db.pipeline.rules.pool import Mask, Pool
from aspects_db.pipeline.rules.splits import TEST, UNSET, ZERO_SHOT_SHARES, split_sides
from aspects_db.pipeline.rules.usable import over_owner_cap, unusable_images, without_photos
from aspects_db.spec import Filters, Spec

Fetch = Callable[[list[int]], Mapping[int, Outcome]]


@dataclass(frozen=True)
class Draw:
    chosen: pd.DataFrame  # photo, pair, side, split, zero_shot_split, inherited
    candidates: pd.DataFrame  # the links that they were chosen from
    reached: dict[int, Outcome]
    unusable: dict[int, str]  # the reached photos that were discarded, and why
    solving_seconds: float
    bound: int | None  # on the images, where the selection was too large to solve exactly


def draw(
    pool: Pool,
    links: pd.DataFrame,
    accepted: Collection[int],
    spec: Spec,
    history: History,
    fetch: Fetch,
) -> Draw:
    """Draw a release from `links`, which must owe nothing to earlier downloads.

    All that the draw knows of pixels it learns through `fetch`, so its result is the same
    whichever images the workspace already holds.
    """
    filters, zero_shot = spec.filters, spec.zero_shot_cells
    others = set(range(len(pool.pairs))) - set(accepted)
    withheld = np.array([cell in zero_shot for cell in pool.cells], bool).repeat(2)
    reached: dict[int, Outcome] = {}
    is_reached = np.zeros(len(pool.photos), bool)
    ranks = np.arange(len(pool.photos))
    solving_seconds = 0.0
    while True:
        unusable = unusable_images(reached, filters.duplicate_distance)
        usable = without_photos(links, unusable)
        usable = _within_owner_cap(usable, history, filters.max_per_owner)
        candidates = apply_filters(pool, usable, filters, others).links

        wanted = _proof_of_pairs(candidates, filters)
        if is_reached[wanted["photo"]].all():
            earlier = history.splits(reached, filters.duplicate_distance)
            if spec.release.split_by == "owner":
                earlier = history.with_owners(earlier, np.isin(ranks, candidates["photo"]))
            options = candidates[_keeps_splits(candidates, earlier, withheld)]
            options = options.drop_duplicates(["photo", "side"])
            photo = options["photo"].to_numpy()
            stays = history.last_side[photo] == options["side"].to_numpy()
            preference = np.where(stays, RELEASED_HERE, is_reached[photo] * REACHED)
            started = time.perf_counter()
            wanted = balance(options.assign(preference=preference), pool.cells, filters)
            solving_seconds += time.perf_counter() - started
            if is_reached[wanted["photo"]].all():
                chosen = _with_splits(wanted, earlier, history, withheld, spec)
                bound = bound_if_inexact(options, pool.cells) if len(chosen) else None
                return Draw(chosen, candidates, reached, unusable, solving_seconds, bound)

        photos = np.unique(wanted["photo"])
        reached.update(fetch(photos[~is_reached[photos]].tolist()))
        is_reached[photos] = True


def _within_owner_cap(links: pd.DataFrame, history: History, cap: int) -> pd.DataFrame:
    """Images of the last release come first, or an owner's new photos would push them out."""
    is_new = history.last_side[links["photo"]] != links["side"].to_numpy()
    ordered = links.iloc[np.argsort(is_new, kind="stable")]
    return ordered[~over_owner_cap(ordered, cap)].sort_index()


def _proof_of_pairs(links: pd.DataFrame, filters: Filters) -> pd.DataFrame:
    """The best-ranked photos that, if they are live, show that each pair passes its filters."""
    first_of_owner = links[new_owner(links)]
    return pd.concat(
        [
            links.groupby("pair").head(filters.pair_min),
            first_of_owner.groupby("pair").head(filters.pair_min_owners),
        ]
    )


def _keeps_splits(links: pd.DataFrame, earlier: Earlier, withheld: Mask) -> Mask:
    """Whether each photo could serve that side and stay in the splits it was released in."""
    photo = links["photo"].to_numpy()
    zero_shot = earlier.zero_shot_split[photo]
    fits = (zero_shot == UNSET) | ((zero_shot == TEST) == withheld[links["side"]])
    return np.asarray(fits & (zero_shot != TORN) & (earlier.split[photo] != TORN))


def _with_splits(
    chosen: pd.DataFrame, earlier: Earlier, history: History, withheld: Mask, spec: Spec
) -> pd.DataFrame:
    photo, side, owner = (chosen[name].to_numpy() for name in ("photo", "side", "owner"))
    split = earlier.split[photo]
    zero_shot = np.where(withheld[side], TEST, earlier.zero_shot_split[photo])
    if spec.release.split_by == "owner":
        split = split_owners(side, owner, split, spec.release.splits)
        # The withheld cells are all test whoever took them, so owners are whole only in the rest.
        rest = ~withheld[side]
        zero_shot = np.where(zero_shot == UNSET, history.zero_shot_homes[photo], zero_shot)
        zero_shot[rest] = split_owners(side[rest], owner[rest], zero_shot[rest], ZERO_SHOT_SHARES)
    else:
        split = split_sides(side, split, spec.release.splits)
        zero_shot = split_sides(side, zero_shot, ZERO_SHOT_SHARES)
    return chosen[["photo", "pair", "side"]].assign(
        split=split, zero_shot_split=zero_shot, inherited=earlier.split[photo] != UNSET
    )
