"""How alike an image and a label are, in the space of topics."""

import numpy as np

from aspects_db.pipeline.annotation.arrays import Array, divide, unit_length
from aspects_db.pipeline.annotation.settings import Ranking


def similarities(images: Array, labels: Array, ranking: Ranking) -> Array:
    if ranking == "cosine":
        return np.asarray(unit_length(images) @ unit_length(labels).T)
    if ranking == "intersection":
        return np.stack([np.minimum(images, label).sum(axis=1) for label in labels], axis=1)
    dots = images @ labels.T
    return divide(dots, (images**2).sum(axis=1)[:, None] + (labels**2).sum(axis=1) - dots)
