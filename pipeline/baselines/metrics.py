"""The paper's two measures (its section 4).

`truth` has a row for each image, with its noun, aspect and polarity.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def aspect_f1(truth: pd.DataFrame, predicted: ArrayLike) -> float:
    """F1 of each of a noun's aspects, averaged over those aspects and then over nouns."""
    guesses = truth.assign(guess=np.asarray(predicted))
    by_noun = []
    for _, images in guesses.groupby("noun"):
        actual = images["aspect"].value_counts()
        guessed = images["guess"].value_counts().reindex(actual.index, fill_value=0)
        hits = (images["aspect"] == images["guess"]).groupby(images["aspect"]).sum()
        by_noun.append((2 * hits / (actual + guessed)).mean())
    return float(np.mean(by_noun))


def polarity_accuracy(truth: pd.DataFrame, predicted: ArrayLike) -> float:
    """Accuracy in each cell, averaged over an aspect's nouns and then over aspects."""
    hits = truth.assign(hit=truth["polarity"].to_numpy() == np.asarray(predicted))
    return float(hits.groupby(["aspect", "noun"])["hit"].mean().groupby("aspect").mean().mean())
