"""Rule 8: train, dev and test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aspects_db.pipeline.rules.pool import SIDE, Integers

SPLITS = ("train", "dev", "test")
TRAIN, DEV, TEST = range(3)
UNSET = -1
ZERO_SHOT_SHARES = (0.7, 0.3, 0.0)


def split_sides(images: pd.DataFrame, earlier: Integers, shares: Sequence[float]) -> Integers:
    """Each image's split: its earlier one, or else whichever is shortest on its side."""
    splits = earlier.copy()
    for members in map(np.asarray, images.groupby(SIDE).indices.values()):
        unset = earlier[members] == UNSET
        counts = np.bincount(earlier[members[~unset]], minlength=len(SPLITS)).tolist()
        for image in members[unset].tolist():
            total = sum(counts) + 1
            shortest = max(range(len(SPLITS)), key=lambda s: shares[s] * total - counts[s])
            splits[image] = shortest
            counts[shortest] += 1
    return splits
