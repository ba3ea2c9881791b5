"""What earlier releases have fixed: an image, or its duplicate, never changes split."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aspects_db.db.downloads import Outcome, StoredImage
from aspects_db.pipeline.selection.duplicates import combine_nearby, parse_hashes
from aspects_db.pipeline.selection.pool import Integers, Pool
from aspects_db.pipeline.selection.splits import SPLITS, UNSET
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
