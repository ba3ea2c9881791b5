"""What earlier releases have fixed: an image, or its duplicate, never changes split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aspects_db.db.downloads import Outcome, StoredImage
from aspects_db.pipeline.rules.duplicates import combine_nearby, parse_hashes
from aspects_db.pipeline.rules.pool import Integers, Mask, Pool
from aspects_db.pipeline.rules.splits import SPLITS, TEST, UNSET
from aspects_db.thesaurus.lexicon import RIGHT

TORN = -2
"""In place of a split: the photo is like earlier images from different splits."""

# A set of splits is a number with a bit for each; zero-shot splits take the next three bits.
_BIT = {name: 1 << number for number, name in enumerate(SPLITS)}
_SPLIT_OF_BITS = np.array([UNSET, 0, 1, TORN, 2, TORN, TORN, TORN])


@dataclass(frozen=True)
class Earlier:
    """For each photo of a pool, the splits that it must keep."""

    split: Integers
    zero_shot_split: Integers


class History:
    """A line of releases, from its rows in the ledger, seen from a pool of photos."""

    def __init__(self, pool: Pool, ledger: pd.DataFrame) -> None:
        self._owners = pool.photos["owner"]
        self._homes = np.full(len(pool.photos), UNSET)  # the split of each photo's owner
        self.zero_shot_homes = self._homes  # likewise, outside the withheld cells
        self.last_side = np.full(len(pool.photos), UNSET)  # each photo's, in the last release
        self._by_id = np.zeros(len(pool.photos), np.int64)
        self._images = pd.DataFrame({"phash": [], "bits": []})
        if ledger.empty:
            return
        bits = ledger["split"].map(_BIT) + ledger["zero_shot_split"].map(_BIT) * 8
        ledger = ledger.assign(bits=bits)
        self._images = ledger[["phash", "bits"]].drop_duplicates()
        known = ledger.merge(pool.photos[["source", "photo_id"]].reset_index(names="photo"))
        np.bitwise_or.at(self._by_id, known["photo"].to_numpy(), known["bits"].to_numpy())
        self._homes = self._splits_of_owners(ledger, "split")
        trained = ledger[ledger["zero_shot_split"] != SPLITS[TEST]]
        self.zero_shot_homes = self._splits_of_owners(trained, "zero_shot_split")

        cells = pd.DataFrame(pool.cells, columns=["noun", "aspect"]).reset_index(names="cell")
        last = known[known["release"] == ledger["release"].max()].merge(cells)
        self.last_side[last["photo"]] = 2 * last["cell"] + (last["polarity"] == RIGHT)

    def splits(self, reached: Mapping[int, Outcome], distance: int) -> Earlier:
        """Go by id for every photo, and also by its pixels for one that has been reached."""
        bits = self._by_id.copy()
        if len(self._images):
            hashes = {p: one.phash for p, one in reached.items() if isinstance(one, StoredImage)}
            nearby = combine_nearby(
                parse_hashes([*hashes.values(), *self._images["phash"]]),
                np.concatenate([np.zeros(len(hashes), np.int64), self._images["bits"]]),
                distance,
                np.bitwise_or,
            )
            bits[list(hashes)] |= nearby[: len(hashes)]
        return Earlier(_SPLIT_OF_BITS[bits % 8], _SPLIT_OF_BITS[bits // 8])

    def with_owners(self, earlier: Earlier, in_play: Mask) -> Earlier:
        """Also hold each photo to its owner's split. One that cannot have both is torn.

        A new owner takes the split of their best-ranked photo in play that already has one.
        """
        own = pd.Series(earlier.split).where(in_play & (earlier.split >= 0))
        first = own.groupby(self._owners).transform("first").fillna(UNSET).to_numpy(np.int64)
        home = np.where(self._homes == UNSET, first, self._homes)
        agreed = (home == UNSET) | (home == earlier.split)
        split = np.where(agreed, earlier.split, np.where(earlier.split == UNSET, home, TORN))
        return replace(earlier, split=split)

    def _splits_of_owners(self, ledger: pd.DataFrame, column: str) -> Integers:
        homes = ledger[column].map(SPLITS.index).groupby(ledger["owner"]).min()
        return self._owners.map(homes).fillna(UNSET).to_numpy(np.int64)
