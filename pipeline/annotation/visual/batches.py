"""Mini-batches for stochastic gradient descent."""

from collections.abc import Iterator

import numpy as np

from aspects_db.pipeline.annotation.arrays import Array, blocks
from aspects_db.progress import Progress

_SIZE = 256
_PASSES = 3
_FEWEST_STEPS = 600


def mini_batches(
    images: int, seed: int, label: str, progress: Progress
) -> Iterator[tuple[Array, float]]:
    """Each step's rows, and its share of the largest safe step, which falls evenly to nothing."""
    batches = list(blocks(images, -(-images // -(-images // _SIZE))))  # of nearly one size
    passes = max(_PASSES, -(-_FEWEST_STEPS // len(batches)))
    generator, steps = np.random.default_rng(seed), passes * len(batches)
    for number in range(passes):
        order = generator.permutation(images)
        for step, batch in enumerate(batches, number * len(batches)):
            yield order[batch], 1 - step / steps
            progress(label, step + 1, steps)
