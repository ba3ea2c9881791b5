"""An image's nearest training images."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from aspects_db.pipeline.annotation.arrays import Array, blocks, unit_sum
from aspects_db.pipeline.annotation.settings import Distance


def fit_knn(features: Array, texts: Array, distance: Distance) -> dict[str, Array]:
    floor = np.minimum(features.min(axis=0), 0)
    return {"images": _prepared(features, floor, distance), "texts": texts, "floor": floor}


def embed_knn(arrays: dict[str, Array], features: Array, count: int, distance: Distance) -> Array:
    """The mean text of the neighbours. (The post's formula averages their features by mistake.)"""
    images = arrays["images"]
    metric = "euclidean" if distance == "l2" else "manhattan"
    search = NearestNeighbors(n_neighbors=min(count, len(images)), algorithm="brute", metric=metric)
    queries = _prepared(features, arrays["floor"], distance)
    nearest = search.fit(images).kneighbors(queries, return_distance=False)
    return np.asarray(arrays["texts"][nearest].mean(axis=1))


def _prepared(features: Array, floor: Array, distance: Distance) -> Array:
    """Between histograms that add up to 1, intersection is 1 - L1 / 2, which is quick to search."""
    if distance != "intersection":
        return features
    shares = np.empty_like(features)
    for block in blocks(len(features), 4096):
        shares[block] = unit_sum(features[block] - floor)
    return shares
