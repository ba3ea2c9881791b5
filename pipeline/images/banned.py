"""Recognising a picture that was taken down, whoever posts it again."""

from collections.abc import Collection, Sequence

import numpy as np

from aspects_db.pipeline.rules.duplicates import combine_nearby, parse_hashes
from aspects_db.pipeline.rules.pool import Mask


class BannedImages:
    def __init__(self, phashes: Collection[str], distance: int) -> None:
        self._hashes, self._distance = parse_hashes(phashes), distance

    def __contains__(self, phash: str) -> bool:
        differences = np.bitwise_count(self._hashes ^ np.uint64(int(phash, 16)))
        return bool((differences <= self._distance).any())

    def among(self, phashes: Sequence[str]) -> Mask:
        """The same test for many images, without comparing all pairs."""
        if not len(self._hashes):
            return np.zeros(len(phashes), bool)
        hashes = np.concatenate([parse_hashes(phashes), self._hashes])
        banned = (np.arange(len(hashes)) >= len(phashes)).astype(np.int64)
        return combine_nearby(hashes, banned, self._distance, np.maximum)[: len(phashes)] > 0
