"""The statistical baseline and logistic regression (the paper's section 5.1)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from aspects_db.pipeline.features import Features

Metric = Callable[[pd.DataFrame, ArrayLike], float]

_STRENGTHS = (0.001, 0.01, 0.1, 1.0)  # scikit-learn's C, chosen on dev


def expected_aspect_f1(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """The F1 of guessing an aspect with probability P(aspect | noun), by arithmetic."""
    share = test.groupby("noun")["aspect"].value_counts(normalize=True)
    prior = train.groupby("noun")["aspect"].value_counts(normalize=True)
    prior = prior.reindex(share.index, fill_value=0)
    return float((2 * prior * share / (prior + share)).groupby("noun").mean().mean())


def logistic_score(
    images: pd.DataFrame, features: Features, split: str, target: str, by: list[str], metric: Metric
) -> float | None:
    """Train a model for each value of the columns `by`, tune on dev, and score once on test.

    None where some test image has no model, as for an unseen cell under a model for each cell.
    """
    train, dev, test = ((images[split] == name).to_numpy() for name in ("train", "dev", "test"))
    group = images.groupby(by).ngroup().to_numpy() if by else np.zeros(len(images), int)
    if not test.any() or not np.isin(group[test], group[train]).all():
        return None
    scaled = StandardScaler().fit(features[train]).transform(features)
    labels = images[target].to_numpy()

    def predict(strength: float) -> NDArray[Any]:
        predicted = np.full(len(images), labels[0], labels.dtype)
        for members in (group == value for value in np.unique(group[train])):
            seen = labels[members & train]
            if len(set(seen)) == 1:
                predicted[members] = seen[0]
            else:
                model = LogisticRegression(C=strength, max_iter=1000)
                predicted[members] = model.fit(scaled[members & train], seen).predict(
                    scaled[members]
                )
        return predicted

    tries = [predict(strength) for strength in _STRENGTHS]
    best = max(tries, key=lambda one: metric(images[dev], one[dev])) if dev.any() else tries[1]
    return metric(images[test], best[test])
