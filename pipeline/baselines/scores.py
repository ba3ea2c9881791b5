"""A model's answers, and the paper's way of reading them out of other classes."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from aspects_db.pipeline.evaluation.figures import hits_of
from aspects_db.pipeline.evaluation.metrics import Floats as Floats

ANY_NOUN = -1


class Scores(NamedTuple):
    """Both arrays have a row for each image and a column for each aspect."""

    aspect: Floats  # logits; -inf where the model rules an aspect out
    polarity: Floats  # log odds of the right side; NaN where the model has no answer
    drawn: bool = False  # the aspect is drawn at random by its probability, not the likeliest

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        aspect, polarity, drawn = zip(*parts, strict=True)
        return cls(np.concatenate(aspect), np.concatenate(polarity), drawn[0])

    def aspect_probabilities(self) -> Floats:
        top = self.aspect.max(1, keepdims=True)
        odds = np.exp(self.aspect - np.where(np.isfinite(top), top, 0))
        return np.asarray(odds / np.maximum(odds.sum(1, keepdims=True), 1))

    def guesses(self) -> Floats:
        """How often each aspect is the answer: one-hot, unless it is drawn."""
        if self.drawn:
            return self.aspect_probabilities()
        one_hot = np.eye(self.aspect.shape[1])[self.aspect.argmax(1)]
        return np.asarray(one_hot * np.isfinite(self.aspect))

    def margins(self, labels: pd.DataFrame) -> Floats:
        """Log odds of each image's true side, for its true aspect."""
        odds = self.polarity[np.arange(len(labels)), labels["aspect"].to_numpy()]
        return np.asarray(np.nan_to_num(odds) * labels["polarity"].to_numpy())

    def hits(self, labels: pd.DataFrame) -> Floats:
        return hits_of(self.margins(labels))

    def right_probabilities(self) -> Floats:
        return np.asarray(expit(self.polarity))


def find_classes(labels: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """The distinct values of some columns, with the side that each implies; and each image's."""
    groups = labels.groupby(list(dict.fromkeys([*by, "aspect", "polarity"])))
    return groups.size().index.to_frame(index=False), np.array(groups.ngroup(), np.int64)


def class_sides(classes: pd.DataFrame) -> NDArray[np.int64]:
    """Each class's noun, aspect and polarity."""
    columns = ["noun", "aspect", "polarity"]
    return classes.reindex(columns=columns, fill_value=ANY_NOUN).to_numpy(np.int64)


def read_out(
    logits: Floats, sides: NDArray[np.int64], nouns: NDArray[np.int64], aspects: int
) -> Scores:
    """Section 5.1: ignore the classes of other nouns, then let the highest-ranked one answer."""
    best = np.full((len(logits), aspects, 2), -np.inf, np.float32)
    for column, (noun, aspect, polarity) in enumerate(sides):
        held = best[:, aspect, int(polarity > 0)]
        np.maximum(held, logits[:, column], out=held, where=(nouns == noun) | (noun == ANY_NOUN))
    with np.errstate(invalid="ignore"):
        return Scores(best.max(2), best[..., 1] - best[..., 0])
