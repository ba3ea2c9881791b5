"""Kernel ridge regression through landmarks (Nyström's method), a block of images at a time."""

import numpy as np
from scipy.linalg import eigh

from aspects_db.pipeline.annotation.arrays import Array, blocks, divide, sample_rows, unit_length
from aspects_db.progress import Progress

_LANDMARKS = 2048
_SHARPNESS = 2.0
_PENALTIES = np.geomspace(0.1, 100, 7)
_BLOCK = 2048


def fit_ridge(
    features: Array, targets: Array, checked: Array, seed: int, progress: Progress
) -> tuple[dict[str, Array], Array]:
    """The model, and what it would predict for each `checked` row had it been left out.

    Those predictions also choose the penalty. Memory does not grow with the images.
    """
    images = len(features)
    landmarks = features[sample_rows(images, _LANDMARKS, seed)]
    arrays = {"centre": unit_length(landmarks).mean(axis=0)}
    arrays["landmarks"] = _directions(arrays, landmarks)
    count, mean_target = len(landmarks), targets.mean(axis=0, dtype=np.float64)
    gram, mean = np.zeros((count, count)), np.zeros(count)
    moments = np.zeros((count, targets.shape[1]))
    for block in blocks(images, _BLOCK):
        near = _kernel(arrays, features[block]).astype(np.float64)
        gram += near.T @ near
        mean += near.sum(axis=0) / images
        moments += near.T @ (targets[block] - mean_target)
        progress("Regressing", block.stop, images)
    gram -= images * np.outer(mean, mean)
    # In this basis the regression is diagonal, so trying a penalty costs almost nothing.
    spread, basis = eigh(gram, _kernel(arrays, landmarks) + 1e-3 * np.eye(count))
    moments, shrinks = basis.T @ moments, 1 / (np.maximum(spread, 0) + _PENALTIES[:, None])

    held_out = np.empty((len(shrinks), len(checked), targets.shape[1]), np.float32)
    for block in blocks(len(checked), _BLOCK):
        rows = checked[block]
        turned = (_kernel(arrays, features[rows]) - mean) @ basis
        own = targets[rows] - mean_target
        for number, leverage in enumerate((shrinks @ (turned**2).T)[:, :, None]):
            fitted = turned @ (moments * shrinks[number][:, None])
            held_out[number, block] = (fitted - leverage * own) / (1 - leverage) + mean_target
    wanted = targets[checked]
    errors = [divide(((one - wanted) ** 2).mean(0), wanted.var(0)).sum() for one in held_out]
    best = int(np.argmin(errors))
    weights = basis @ (moments * shrinks[best][:, None])
    return arrays | {"weights": weights, "bias": mean_target - mean @ weights}, held_out[best]


def predict(arrays: dict[str, Array], features: Array) -> Array:
    return np.asarray(_kernel(arrays, features) @ arrays["weights"] + arrays["bias"])


def _directions(arrays: dict[str, Array], features: Array) -> Array:
    """Centred unit vectors, so that one sharpness suits any extractor."""
    return unit_length(unit_length(features) - arrays["centre"])


def _kernel(arrays: dict[str, Array], features: Array) -> Array:
    directions, landmarks = _directions(arrays, features), arrays["landmarks"]
    return np.asarray(np.exp(_SHARPNESS * (directions @ landmarks.T - 1)))
