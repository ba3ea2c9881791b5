"""Images that have a copy in another split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aspects_db.pipeline.rules.duplicates import combine_nearby, parse_hashes

SPLIT_COLUMNS = ("split", "zero_shot_split")


@dataclass(frozen=True)
class Duplicate:
    photo_id: str
    split: str
    other_photo_id: str
    other_split: str
    column: str  # the manifest column that `split` and `other_split` are from
    distance: int
    same_bytes: bool


def duplicates_across_splits(manifest: pd.DataFrame, distance: int) -> list[Duplicate]:
    """Each image with its nearest copy in another split. A pair is listed once for a column."""
    hashes = parse_hashes(manifest["phash"].tolist())
    splits = {name: pd.factorize(manifest[name])[0] for name in SPLIT_COLUMNS}
    # One bit for each combination of splits, so that a single search serves both columns.
    own = 1 << pd.factorize(splits["split"] * len(manifest) + splits["zero_shot_split"])[0]
    rows = np.flatnonzero(combine_nearby(hashes, own, distance, np.bitwise_or) != own)
    hashes, suspects = hashes[rows], manifest.iloc[rows]
    ids, checksums = suspects["photo_id"].tolist(), suspects["sha256"].tolist()
    found = []
    for column in SPLIT_COLUMNS:
        codes, names = splits[column][rows], suspects[column].tolist()
        pairs = {}
        for this in range(len(rows)):
            apart = np.where(codes == codes[this], 65, np.bitwise_count(hashes ^ hashes[this]))
            if apart[that := int(apart.argmin())] <= distance:
                pairs[min(this, that), max(this, that)] = int(apart[that])
        found += [
            Duplicate(
                ids[a], names[a], ids[b], names[b], column, bits, checksums[a] == checksums[b]
            )
            for (a, b), bits in pairs.items()
        ]
    return found
