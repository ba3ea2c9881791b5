"""The paper's two measures (its section 4), on a set of images or on resamples of it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.floating]


class Scorer:
    """`truth` has each image's noun and aspect, as numbers, and its polarity.

    Each measure has a value for the images as they are, then one for each bootstrap resample.
    Resamples keep the size of each side of each cell, as the split does.
    """

    def __init__(self, truth: pd.DataFrame, resamples: int = 0) -> None:
        groups = truth.groupby(["noun", "aspect"])
        self.cells = groups.size().rename("images").reset_index()
        self._nouns = truth["noun"].to_numpy()
        self._cell = np.array(groups.ngroup(), np.int64)
        self._counts = np.ones((len(truth), 1 + resamples))
        if resamples:
            random = np.random.default_rng(0)
            for side in truth.groupby([self._cell, "polarity"]).indices.values():
                even = np.full(len(side), 1 / len(side))
                self._counts[side, 1:] = random.multinomial(len(side), even, resamples).T

    def cell_f1(self, guesses: Floats) -> Floats:
        """`guesses` has a column for each aspect: 1 where it is the answer, or its probability."""
        nouns, aspects = (self.cells[name].to_numpy() for name in ("noun", "aspect"))
        image, cell = np.nonzero(self._nouns[:, None] == nouns)
        guessed = self._total(guesses[image, aspects[cell]], cell, image)
        hits = self._by_cell(guesses[np.arange(len(guesses)), aspects[self._cell]])
        return np.asarray(2 * hits / (self.cells[["images"]].to_numpy() + guessed))

    def cell_accuracy(self, hits: Floats) -> Floats:
        return np.asarray(self._by_cell(hits) / self.cells[["images"]].to_numpy())

    def aspect_f1(self, guesses: Floats) -> Floats:
        """F1 of each of a noun's aspects, averaged over those aspects and then over nouns."""
        return self.average(self.cell_f1(guesses), "noun")

    def polarity_accuracy(self, hits: Floats) -> Floats:
        """Accuracy in each cell, averaged over an aspect's nouns and then over aspects."""
        return self.average(self.cell_accuracy(hits), "aspect")

    def average(
        self, by_cell: Floats, within: str, cells: NDArray[np.bool] | None = None
    ) -> Floats:
        """The mean within each noun or aspect, and then of those means."""
        which = slice(None) if cells is None else cells
        _, group, sizes = np.unique(
            self.cells[within].to_numpy()[which], return_inverse=True, return_counts=True
        )
        return np.asarray((by_cell[which] / sizes[group, None]).sum(0) / len(sizes))

    def _by_cell(self, values: Floats) -> Floats:
        return self._total(values, self._cell, np.arange(len(values)))

    def _total(self, values: Floats, cell: NDArray[np.int64], image: NDArray[np.int64]) -> Floats:
        shape = len(self.cells), len(self._cell)
        return np.asarray(csr_array((values, (cell, image)), shape, np.float64) @ self._counts)
