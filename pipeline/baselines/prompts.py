"""Beyond the paper: asking a model such as SigLIP in words, with no training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from aspects_db.pipeline.baselines.examples import (
    Examples,
    Fitted,
    TrainingJob,
    Vocabulary,
    Weights,
)
from aspects_db.pipeline.baselines.scores import Floats, Scores
from aspects_db.pipeline.features import embed_texts
from aspects_db.pipeline.features.prompts import prompt
from aspects_db.progress import Progress

PairVectors = dict[tuple[str, int], Floats]  # by adjective and noun

_SHARPNESS = 100  # about the factor from cosines to logits that CLIP and SigLIP learned


def embed_pairs(
    features: str, vocabulary: Vocabulary, train: pd.DataFrame, progress: Progress
) -> PairVectors:
    """Each of the spec's words with each noun, and each pair that training shows."""
    words = [word for sides in vocabulary.words for side in sides for word in side]
    seen = zip(train["adjective"], train["noun"].tolist(), strict=True)
    pairs = sorted({*product(words, range(len(vocabulary.nouns))), *seen})
    texts = [prompt(f"{adjective} {vocabulary.nouns[noun]}") for adjective, noun in pairs]
    return dict(zip(pairs, embed_texts(features, texts, progress), strict=True))


def side_vectors(vocabulary: Vocabulary, pairs: PairVectors) -> Floats:
    """By noun, aspect and side: the mean of its words' prompts, at unit length."""

    def mean(words: Iterable[str], noun: int) -> Floats:
        total = np.sum([pairs[word, noun] for word in words], 0)
        return np.asarray(total / np.linalg.norm(total))

    return np.array(
        [
            [[mean(side, noun) for side in sides] for sides in vocabulary.words]
            for noun in range(len(vocabulary.nouns))
        ]
    )


@dataclass(frozen=True)
class Prompts:
    """The side whose prompts lie nearest the image wins, and so does that side's aspect."""

    vocabulary: Vocabulary
    pairs: PairVectors

    def fit(self, job: TrainingJob) -> Iterator[Fitted]:
        yield Fitted({"sides": _SHARPNESS * side_vectors(self.vocabulary, self.pairs)}, {})

    def read(self, weights: Weights, examples: Examples) -> dict[str, Scores]:
        sides, nouns = weights["sides"], examples.column("noun")
        logits = np.empty((len(examples), *sides.shape[1:3]), np.float32)
        for noun in np.unique(nouns):
            vectors = examples.inputs(nouns == noun)
            logits[nouns == noun] = np.tensordot(vectors, sides[noun], (1, 2))
        is_cell = np.zeros(sides.shape[:2], bool)
        is_cell[tuple(np.transpose(self.vocabulary.cells))] = True
        aspect = np.where(is_cell[nouns], logits.max(2), -np.inf)
        return {"prompts": Scores(aspect, logits[..., 1] - logits[..., 0])}
