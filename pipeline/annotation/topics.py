"""The textual model: online LDA."""

from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation

from aspects_db.pipeline.annotation.arrays import Array, Sparse, blocks, unit_sum
from aspects_db.progress import Progress

_FEWEST_UPDATES = 150  # a small corpus needs more than one pass
_MOST_PASSES = 20
_BATCH = 512


@dataclass(frozen=True)
class Topics:
    lda: LatentDirichletAllocation

    @classmethod
    def fit(cls, counts: Sparse, topics: int, seed: int, progress: Progress) -> "Topics":
        images = counts.shape[0]
        lda = LatentDirichletAllocation(topics, total_samples=images, batch_size=_BATCH)
        lda.set_params(random_state=seed)
        batches = list(blocks(images, _BATCH))
        passes = int(np.clip(_FEWEST_UPDATES // len(batches), 1, _MOST_PASSES))
        generator = np.random.default_rng(seed)
        for number in range(passes):
            order = generator.permutation(images)
            for batch in batches:
                # In single precision, the chance of a rare word underflows.
                lda.partial_fit(counts[order[batch]].astype(np.float64))
                progress("Finding topics", number * images + batch.stop, passes * images)
        return cls(lda)

    def of_texts(self, counts: Sparse, progress: Progress) -> Array:
        vectors = np.empty((counts.shape[0], self.lda.n_components), np.float32)
        for block in blocks(len(vectors), 4096):
            vectors[block] = self.lda.transform(counts[block].astype(np.float64))
            progress("Embedding texts", block.stop, len(vectors))
        return vectors

    def of_labels(self, weights: Array) -> Array:
        """p(topic | a word of the label), where a word counts by its weight and its frequency."""
        seen = np.maximum(self.lda.components_ - self.lda.topic_word_prior_, 0)
        return unit_sum(weights @ seen.T).astype(np.float32)

    def infer_labels(self, weights: Array) -> Array:
        """As the post does, each label as a document. Of one word's, the prior takes half."""
        vectors = self.lda.transform(weights) * weights.any(axis=1, keepdims=True)
        return np.asarray(vectors, np.float32)
