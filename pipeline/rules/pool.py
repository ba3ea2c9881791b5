"""Rule 1 and the ranking: which photos carry which pairs, and in what order they are drawn."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from aspects_db.thesaurus.lexicon import RIGHT, Pair

Cell = tuple[str, str]
"""A noun and an aspect."""
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
NO_OWNER = -1


@dataclass(frozen=True)
class Pool:
    """The photos that carry a pair.

    The rules name a photo by its position in `photos`, which is its rank, and a pair by its
    position in `pairs`. Side 2c is the left of cell c, and side 2c + 1 its right.
    """

    pairs: list[Pair]
    cells: list[Cell]
    photos: pd.DataFrame  # row (in the database), source, photo_id, owner, license
    links: pd.DataFrame  # photo, pair, side, owner (a number, or NO_OWNER); sorted


def rank(seed: int, source: str, photo_id: str) -> bytes:
    """A photo's place in every draw: random, but the same on every machine and in every run."""
    return hashlib.blake2b(f"{seed}\0{source}\0{photo_id}".encode(), digest_size=16).digest()


def gather_pool(records: Iterable[Sequence[Any]], pairs: Iterable[Pair], seed: int) -> Pool:
    """Match (row, source, photo_id, owner, license, tags) records against the lexicon's pairs."""
    by_tag: dict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        by_tag[pair.tag].append(pair)
    matched = [
        (rank(seed, source, photo_id), row, source, photo_id, owner, license_id, found)
        for row, source, photo_id, owner, license_id, tags in records
        if (found := [pair for tag in set(tags.split()) for pair in by_tag.get(tag, ())])
    ]
    matched.sort()
    photos = pd.DataFrame(
        [record[1:-1] for record in matched],
        columns=["row", "source", "photo_id", "owner", "license"],
    ).astype({"row": "int64", "owner": "string", "license": "string"})

    present = sorted({pair for record in matched for pair in record[-1]})
    cells = sorted({(pair.noun, pair.aspect) for pair in present})
    pair_number = {pair: number for number, pair in enumerate(present)}
    cell_number = {cell: number for number, cell in enumerate(cells)}
    sides = [2 * cell_number[p.noun, p.aspect] + (p.polarity == RIGHT) for p in present]
    photo = np.repeat(np.arange(len(matched)), [len(record[-1]) for record in matched])
    pair_of_link = np.fromiter(
        (pair_number[pair] for record in matched for pair in sorted(record[-1])), np.int64
    )
    links = pd.DataFrame(
        {
            "photo": photo,
            "pair": pair_of_link,
            "side": np.array(sides, np.int64)[pair_of_link],
            "owner": pd.factorize(photos["owner"])[0][photo],
        }
    )
    return Pool(present, cells, photos, links)
