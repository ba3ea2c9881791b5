"""What a learner is given and what it gives back. A job holds no test image."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel
from sklearn.preprocessing import StandardScaler

from aspects_db.pipeline.baselines.scores import Scores
from aspects_db.pipeline.evaluation.metrics import Scorer
from aspects_db.pipeline.features import Features

Weights = dict[str, NDArray[Any]]
Integers = NDArray[np.int64]

ASPECT, POLARITY = "aspect", "polarity"
_LARGE = 20_000_000  # numbers, past which steps are slow and late ones add little
_CHUNK = 512  # images: few enough to stay in the processor's cache


class Vocabulary(BaseModel):
    """Models know nouns and aspects by their places in these lists."""

    nouns: list[str]
    aspects: list[str]
    cells: list[tuple[int, int]]
    words: list[tuple[list[str], list[str]]]  # each aspect's left and right words in the spec


@dataclass(frozen=True)
class Examples:
    """Some of a release's images. They share its feature matrix, which can be gigabytes."""

    labels: pd.DataFrame  # noun, aspect, polarity, adjective; indexed by row of `source`
    source: NDArray[Any]  # a vector for each image or, for fine-tuning, its file

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_large(self) -> bool:
        """Whether learners should trade a little exactness for time."""
        return bool(len(self) * self.source.shape[1] > _LARGE)

    def column(self, name: str) -> Integers:
        return self.labels[name].to_numpy(np.int64, copy=True)

    def inputs(self, which: Any = slice(None)) -> NDArray[Any]:
        return np.asarray(self.source[self.labels.index.to_numpy()[which]])

    def chunks(self) -> Iterator[tuple[NDArray[Any], Integers]]:
        """Inputs and their nouns, a few at a time."""
        nouns = self.column("noun")
        for start in range(0, len(self), _CHUNK):
            yield self.inputs(slice(start, start + _CHUNK)), nouns[start : start + _CHUNK]

    @cached_property
    def moments(self) -> tuple[Features, Features]:
        """Each feature's mean and standard deviation."""
        scaler = StandardScaler()
        for vectors, _ in self.chunks():
            scaler.partial_fit(vectors)
        return scaler.mean_.astype(np.float32), scaler.scale_.astype(np.float32)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.labels)

    def judge(self, scores: Scores, tasks: Sequence[str]) -> float:
        """The mean of the paper's measures for these tasks."""
        measures = [
            self._scorer.aspect_f1(scores.guesses())
            if task == ASPECT
            else self._scorer.polarity_accuracy(scores.hits(self.labels))
            for task in tasks
        ]
        return float(np.mean(measures))


@dataclass(frozen=True)
class TrainingJob:
    name: str
    train: Examples
    dev: Examples
    tasks: tuple[str, ...]
    seeds: int = 1
    cancelled: threading.Event = field(default_factory=threading.Event)

    def stop_if_cancelled(self) -> None:
        """Ctrl-C reaches only the main thread, so learners ask between steps."""
        if self.cancelled.is_set():
            raise KeyboardInterrupt


class Fitted(NamedTuple):
    weights: Weights
    chosen: dict[str, float]  # the settings that dev decided


class Learner(Protocol):
    def fit(self, job: TrainingJob) -> Iterator[Fitted]:
        """A model for each seed, or just one where nothing is random."""

    def read(self, weights: Weights, examples: Examples) -> dict[str, Scores]:
        """Each of its rows' answers. Of the labels, it looks only at the noun."""
