"""A manifest with the counts of the paper's Table 3, and no images."""

from importlib.resources import files

import numpy as np
import pandas as pd

from aspects_db.spec import Spec, parse_spec

ASPECTS = ("evaluation", "size", "age", "happiness", "rareness", "activity")
COUNTS = {
    "people": (0, 0, 7352, 0, 1620, 0),
    "guy": (1672, 0, 296, 0, 0, 0),
    "man": (554, 0, 5846, 0, 0, 0),
    "baby": (0, 0, 0, 690, 0, 298),
    "boy": (1558, 0, 0, 602, 0, 0),
    "cat": (874, 0, 960, 214, 0, 0),
    "dog": (2094, 0, 402, 630, 0, 922),
    "building": (0, 312, 9912, 0, 0, 0),
    "house": (0, 2084, 7814, 0, 0, 0),
    "architecture": (528, 0, 8746, 0, 0, 0),
    "hotel": (342, 0, 5384, 0, 0, 0),
    "city": (0, 698, 2372, 0, 0, 286),
    "tree": (0, 2428, 328, 0, 0, 0),
}


def table_3() -> tuple[pd.DataFrame, Spec]:
    """The paper gives no counts for pairs, so a side's images take its adjectives in turn."""
    spec = parse_spec(files("aspects_db").joinpath("data", "paper.toml").read_text("utf-8"))
    sides = []
    for noun, counts in COUNTS.items():
        for aspect, count in zip(ASPECTS, counts, strict=True):
            size, words = count // 2, spec.aspects[aspect]
            place = (np.arange(size) + 0.5) / max(size, 1)
            for polarity, adjectives in (-1, words.left), (1, words.right):
                side = {
                    "adjective": np.resize(adjectives[: max(size // 20, 1)], size),  # pair_min
                    "split": np.select([place < 0.5, place < 0.7], ["train", "dev"], "test"),
                    "zero_shot_split": "test"
                    if (noun, aspect) in spec.zero_shot_cells
                    else np.where(place < 0.7, "train", "dev"),
                }
                sides.append(pd.DataFrame(side).assign(noun=noun, aspect=aspect, polarity=polarity))
    return pd.concat(sides, ignore_index=True), spec
