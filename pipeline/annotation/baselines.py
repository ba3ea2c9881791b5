"""The organisers' second baseline: the neighbours' words, through their co-occurrence."""

import numpy as np
from scipy import sparse

from aspects_db.pipeline.annotation.arrays import Array, Sparse, divide


def cooccurrence_scores(counts: Sparse, label_terms: Array) -> Array:
    """For each training image, the weighted mean of P(concept's word | word) over its words."""
    present = counts.sign()
    named = (present @ sparse.csr_array(label_terms.T)).minimum(1)
    given_word = divide((present.T @ named).toarray(), present.sum(axis=0)[:, None])
    return divide(counts @ given_word, counts.sum(axis=1)[:, None]).astype(np.float32)
