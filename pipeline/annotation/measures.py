"""ImageCLEF's three measures, on arrays with a row for each image and a column for each concept."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from aspects_db.pipeline.annotation.arrays import Array, divide


@dataclass(frozen=True)
class Measures:
    map_samples: float
    mf_samples: float
    mf_concepts: float


def measure(scores: Array, decisions: Array, truth: Array) -> Measures:
    """An image with no true concept has no average precision, so MAP-samples leaves it out."""
    labelled = truth.any(axis=1)
    return Measures(
        float(average_precisions(scores[labelled], truth[labelled]).mean()),
        float(f_measures(decisions, truth, axis=1).mean()),
        float(f_measures(decisions, truth, axis=0).mean()),
    )


def f_measures(decisions: Array, truth: Array, axis: int) -> Array:
    """The F1 of each image (axis 1) or each concept (axis 0)."""
    return divide(2 * (decisions & truth).sum(axis), decisions.sum(axis) + truth.sum(axis))


def average_precisions(scores: Array, truth: Array) -> Array:
    """Each row's average precision.

    The organisers break ties at random. This is the exact mean over all those draws, so it is
    repeatable and does not depend on the order of the concepts.
    """
    first, last = (rankdata(-scores, way, axis=1).astype(int) for way in ("min", "max"))
    in_order = np.take_along_axis(truth, np.argsort(-scores, axis=1), axis=1)
    true_within = np.pad(in_order.cumsum(axis=1), ((0, 0), (1, 0)))
    true_above = np.take_along_axis(true_within, first - 1, axis=1)
    true_tied = np.take_along_axis(true_within, last, axis=1) - true_above
    tied = last - first + 1

    # A true concept takes each rank of its tie equally often. At rank r, each of the r - first
    # tied concepts above it is true with this chance.
    chance = divide(true_tied - 1, tied - 1)
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, scores.shape[1] + 1)))
    mean_reciprocal = (harmonic[last] - harmonic[first - 1]) / tied
    precision = (true_above + 1 - first * chance) * mean_reciprocal + chance
    return divide((precision * truth).sum(axis=1), truth.sum(axis=1))
