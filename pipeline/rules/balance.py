"""Rule 7: give each photo to one side of one cell, for the most cells and then the most images."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from aspects_db.pipeline.rules.pinning import image_bound, is_large, pin
from aspects_db.pipeline.rules.pool import Cell, Integers, Mask
from aspects_db.pipeline.rules.program import Options, ReleaseProgram
from aspects_db.spec import Filters

# Among releases of one size, keeping an earlier image matters far more than saving a download.
REACHED, RELEASED_HERE = 1, 1000

_FREE = -1


def balance(options: pd.DataFrame, cells: Sequence[Cell], filters: Filters) -> pd.DataFrame:
    """Choose rows of `options`: photo, side, preference; sorted, one row for a photo and side.

    Among the largest releases, this is one with the highest total preference. Within that,
    better-ranked photos go first. Past a size it is nearly so: see pinning.py.
    """
    if options.empty:
        return options
    photo, side, preference = (options[name].to_numpy() for name in ("photo", "side", "preference"))
    needed = _needed(photo, side, 2 * len(cells))
    if is_large(photo[needed], side[needed]):
        options = options[pin(options, cells, filters, preference >= RELEASED_HERE)]
    return _exactly(options, cells, filters)


def bound_if_inexact(options: pd.DataFrame, cells: Sequence[Cell]) -> int | None:
    """Where `balance` may fall short of the best release: the most images that any could have."""
    photo, side = options["photo"].to_numpy(), options["side"].to_numpy()
    needed = _needed(photo, side, 2 * len(cells))
    return image_bound(options, len(cells)) if is_large(photo[needed], side[needed]) else None


def _exactly(options: pd.DataFrame, cells: Sequence[Cell], filters: Filters) -> pd.DataFrame:
    photo, side, preference = (options[name].to_numpy() for name in ("photo", "side", "preference"))
    needed = _needed(photo, side, 2 * len(cells))
    groups = _group(photo[needed], side[needed], np.zeros(needed.sum(), np.int64))
    size = ReleaseProgram(_sizes(groups), cells, filters).largest()

    offered = needed | (preference > 0)
    groups = _group(photo[offered], side[offered], preference[offered])
    side_of = np.full(photo.max() + 1, _FREE)
    for group, counts in ReleaseProgram(_sizes(groups), cells, filters).preferred(*size).items():
        members = iter(groups[group])
        for (chosen, _), count in zip(group, counts, strict=True):
            side_of[list(itertools.islice(members, count))] = chosen

    _take_best_ranked(options, side_of)
    return options.iloc[np.flatnonzero(side_of[photo] == side)]


def _needed(photo: Integers, side: Integers, sides: int) -> Mask:
    """Shrink the problem: a side with enough photos of its own needs no shared ones."""
    enough = np.bincount(side, minlength=sides).reshape(-1, 2).min(axis=1).repeat(2)
    needed = np.ones(len(photo), bool)
    while True:
        shared = np.bincount(photo[needed], minlength=photo.max() + 1)[photo] > 1
        own = np.bincount(side[needed & ~shared], minlength=sides)
        spare = needed & shared & (own >= enough)[side]
        if not spare.any():
            return needed
        needed &= ~spare


def _group(photo: Integers, side: Integers, preference: Integers) -> dict[Options, list[int]]:
    """Photos with the same options, in rank order."""
    shared = np.bincount(photo)[photo] > 1
    own = pd.DataFrame({"side": side[~shared], "preference": preference[~shared]})
    groups: dict[Options, list[int]] = defaultdict(list)
    for _, rows in own.assign(photo=photo[~shared]).groupby(["side", "preference"]):
        option = int(rows["side"].iloc[0]), int(rows["preference"].iloc[0])
        groups[(option,)] = rows["photo"].tolist()
    photo, side, preference = photo[shared], side[shared], preference[shared]
    options: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for one, option in zip(
        photo.tolist(), zip(side.tolist(), preference.tolist(), strict=True), strict=True
    ):
        options[one].append(option)
    for one, its_options in options.items():
        groups[tuple(sorted(its_options))].append(one)
    return dict(sorted(groups.items()))


def _sizes(groups: dict[Options, list[int]]) -> dict[Options, int]:
    return {options: len(members) for options, members in groups.items()}


def _take_best_ranked(options: pd.DataFrame, side_of: Integers) -> None:
    """The program knows no ranks, so let each side trade its photos for better unused ones."""
    ordered = options.sort_values(["preference", "photo"], ascending=[False, True])
    for _, candidates in ordered.groupby("side"):
        photos, side = candidates["photo"].to_numpy(), candidates["side"].iloc[0]
        held = side_of[photos] == side
        best = photos[held | (side_of[photos] == _FREE)][: held.sum()]
        side_of[photos[held]] = _FREE
        side_of[best] = side
