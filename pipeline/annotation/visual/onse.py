"""Online non-negative semantic embedding: features = topics @ basis."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from aspects_db.pipeline.annotation.arrays import Array, unit_sum
from aspects_db.pipeline.annotation.visual.batches import mini_batches
from aspects_db.progress import Progress

_PENALTY = 1e-4  # of the largest curvature


def fit_onse(
    features: Array, topics: Array, *, as_written: bool, seed: int, progress: Progress
) -> dict[str, Array]:
    """Projected gradient descent. As written, the basis has no constraint and no penalty."""
    # A basis that is not negative cannot make features that are.
    floor = np.minimum(features.min(axis=0), 0) * (not as_written)
    # Each topic's step is bounded by its own row of the Hessian, so rare topics learn as fast.
    curvature = topics.mean(axis=0)[:, None] + 1e-9
    penalty = 0 if as_written else _PENALTY * float(curvature.max())
    basis = np.zeros((topics.shape[1], features.shape[1]), np.float32)
    for rows, step in mini_batches(len(features), seed, "Training ONSE", progress):
        batch = topics[rows]
        gradient = batch.T @ (batch @ basis - (features[rows] - floor)) / len(rows)
        bound = np.maximum(curvature, batch.mean(axis=0)[:, None]) + penalty
        basis -= step * (gradient + penalty * basis) / bound
        if not as_written:
            np.maximum(basis, 0, out=basis)
    return {"basis": basis, "floor": floor}


def embed_onse(arrays: dict[str, Array], features: Array, *, as_written: bool) -> Array:
    """Non-negative least squares. The post's pseudo-inverse gives negative shares of topics."""
    basis, targets = arrays["basis"].astype(np.float64), features - arrays["floor"]
    if as_written:
        # LDA's unused topics are alike. Inverting their rounding errors would swamp the rest.
        return np.asarray(targets @ np.linalg.pinv(basis, rtol=1e-5))
    # The same problem with a row for each topic, in place of one for each feature.
    gram = basis @ basis.T
    root = np.linalg.cholesky(gram + np.eye(len(gram)) * (1e-9 * np.trace(gram) + 1e-30))
    reduced = solve_triangular(root, basis @ targets.T, lower=True).T
    return unit_sum(np.array([nnls(root.T, row, maxiter=30 * len(root))[0] for row in reduced]))
