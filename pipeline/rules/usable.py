"""Rules 2 and 3: which photos count, and for which pairs."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from aspects_db.db.downloads import Outcome, Problem, StoredImage
from aspects_db.db.takedowns import TakenDown
from aspects_db.pipeline.rules.duplicates import combine_nearby, parse_hashes
from aspects_db.pipeline.rules.licenses import admission
from aspects_db.pipeline.rules.pool import NO_OWNER, Mask, Pool
from aspects_db.spec import Spec

EXCLUDED_LICENSE = "excluded licence"
DUPLICATE = "duplicate"


class Strike(NamedTuple):
    """A reviewer's removal of one photo, or of one owner's photos, from one pair."""

    adjective: str
    noun: str
    source: str
    photo_id: str | None
    owner: str | None


def unusable_records(pool: Pool, spec: Spec, taken: TakenDown) -> dict[int, str]:
    """The photos whose record alone rules them out, each with the reason."""
    held = pool.photos["license"]
    held = held.fillna("")
    excluded = held.isin([one for one in held.unique() if admission(one, spec) == "excluded"])
    named = pool.photos["photo_id"].isin(taken.photos) | pool.photos["owner"].isin(taken.owners)
    named |= pool.photos.set_index(["source", "photo_id"]).index.isin(taken.source_photos)
    reasons = dict.fromkeys(np.flatnonzero(excluded).tolist(), EXCLUDED_LICENSE)
    return reasons | dict.fromkeys(np.flatnonzero(named).tolist(), Problem.TAKEN_DOWN.value)


def unusable_images(outcomes: Mapping[int, Outcome], distance: int) -> dict[int, str]:
    """The photos that fetching has ruled out. Duplicates are judged among these photos alone."""
    reasons = {photo: str(one) for photo, one in outcomes.items() if isinstance(one, Problem)}
    hashes = {photo: one.phash for photo, one in outcomes.items() if isinstance(one, StoredImage)}
    photos = np.fromiter(hashes, np.int64)
    best = combine_nearby(parse_hashes(hashes.values()), photos, distance, np.minimum)
    return reasons | dict.fromkeys(photos[best < photos].tolist(), DUPLICATE)


def on_both_sides(links: pd.DataFrame) -> Mask:
    """Rule 3: the links whose photo is also tagged with the opposite side of the same cell."""
    sides = links["side"].to_numpy()
    claims = pd.Series(links["photo"].to_numpy() * 2 * (sides.max(initial=0) + 1) + sides)
    return (claims ^ 1).isin(claims).to_numpy()


def struck_out(pool: Pool, strikes: Iterable[Strike]) -> Mask:
    """The links that reviewers have struck out."""
    struck = np.zeros(len(pool.links), bool)
    numbers = {(pair.adjective, pair.noun): number for number, pair in enumerate(pool.pairs)}
    wanted = pd.DataFrame(
        [(numbers[s[:2]], s.source, s.photo_id, s.owner) for s in strikes if s[:2] in numbers],
        columns=["pair", "source", "photo_id", "owner"],
    )
    links = pool.links.loc[pool.links["pair"].isin(wanted["pair"]), ["photo", "pair"]]
    links = links.join(pool.photos, on="photo").reset_index(names="link")
    for column in ("photo_id", "owner"):
        keys = wanted[["pair", "source", column]].dropna()
        if len(keys):
            struck[links.merge(keys)["link"]] = True
    return struck


def over_owner_cap(links: pd.DataFrame, cap: int) -> Mask:
    """The links past each owner's `cap` best-ranked photos of a pair. A cap of 0 is none."""
    if not cap:
        return np.zeros(len(links), bool)
    earlier = links.groupby(["pair", "owner"], sort=False).cumcount()
    return ((earlier >= cap) & (links["owner"] != NO_OWNER)).to_numpy()


def without_photos(links: pd.DataFrame, photos: Iterable[int]) -> pd.DataFrame:
    return links[~links["photo"].isin(np.fromiter(photos, np.int64))]
