"""How well a cell's polarity can be told without looking at the picture.

For each value of a clue (2009, say), the guess is the side on which that value is commoner in the
cell's train split. A tie, or a value that train lacks, earns half a point, as a coin would.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aspects_db.pipeline.release.format import CELL
from aspects_db.pipeline.rules.pool import Integers, Mask

CLUES = {"year": "upload year", "owner": "owner", "shape": "image shape"}
LEAST_ACCURACY = 0.6
STANDARD_ERRORS = 3  # a release has some hundred scores, and none should stand out by luck


@dataclass(frozen=True)
class Shortcut:
    noun: str
    aspect: str
    clue: str
    accuracy: float | None  # balanced, on test. None where the clue is unknown or a side is empty
    flagged: bool


def upload_years(manifest: pd.DataFrame) -> Integers:
    """-1 where it is unknown."""
    seconds = manifest["uploaded"].fillna(0).to_numpy(np.int64)
    years = seconds.astype("datetime64[s]").astype("datetime64[Y]").astype(np.int64) + 1970
    return np.where(manifest["uploaded"].isna(), -1, years)


def find_shortcuts(manifest: pd.DataFrame, owners: Integers) -> list[Shortcut]:
    clues = {"year": upload_years(manifest), "owner": owners, "shape": _shapes(manifest)}
    right = (manifest["polarity"] > 0).to_numpy(bool)
    train, test = ((manifest["split"] == name).to_numpy(bool) for name in ("train", "test"))
    nouns, aspects = (manifest[name].array for name in CELL)
    shortcuts = []
    for rows in map(np.asarray, manifest.groupby(CELL).indices.values()):
        for clue, values in clues.items():
            score = _score(values[rows], right[rows], train[rows], test[rows])
            shortcuts.append(Shortcut(nouns[rows[0]], aspects[rows[0]], clue, *score))
    return sorted(shortcuts, key=lambda one: (one.noun, one.aspect))


def _shapes(manifest: pd.DataFrame) -> Integers:
    """Proportions in steps of 9%, which tell 4:3 from 3:2, and size in steps of 41%."""
    width, height = (np.log2(manifest[n].to_numpy(float).clip(1)) for n in ("width", "height"))
    proportions, size = np.round((width - height) * 8), np.round(np.maximum(width, height) * 2)
    return np.unique(proportions * 1000 + size, return_inverse=True)[1]


def _score(values: Integers, right: Mask, train: Mask, test: Mask) -> tuple[float | None, bool]:
    sides = ~right, right
    sizes = [int((side & part).sum()) for part in (train, test) for side in sides]
    if (values < 0).all() or not all(sizes):
        return None, False
    codes = np.unique(values, return_inverse=True)[1]
    on_left, on_right = (np.bincount(codes[side & train], minlength=len(codes)) for side in sides)
    guesses = np.sign(on_right * sizes[0] - on_left * sizes[1])[codes]
    accuracy = 0.5 + float(guesses[right & test].mean() - guesses[~right & test].mean()) / 4
    error = math.sqrt(1 / sizes[2] + 1 / sizes[3]) / 4  # of a coin's balanced accuracy
    return round(accuracy, 4), accuracy >= max(LEAST_ACCURACY, 0.5 + STANDARD_ERRORS * error)
