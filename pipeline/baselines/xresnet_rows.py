"""XResNet's two trainings and their four read-outs; and its heads on a frozen trunk."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from aspects_db.pipeline.baselines.descent import descend, load_weights, seeded
from aspects_db.pipeline.baselines.examples import (
    Examples,
    Fitted,
    Integers,
    TrainingJob,
    Vocabulary,
    Weights,
)
from aspects_db.pipeline.baselines.scores import Scores, class_sides, find_classes, read_out
from aspects_db.pipeline.baselines.xresnet import Heads, pooled_heads, summed_loss
from aspects_db.pipeline.features.devices import has_fast_bfloat16, precision
from aspects_db.pipeline.features.encoders import load_timm
from aspects_db.pipeline.features.names import Model

_RATE = 0.001
_EPOCHS = 8  # at most: only as many as fit in _IMAGES, but at least one
_IMAGES = 50_000


class Labelling(NamedTuple):
    """What a training's first two heads tell apart. The third always names the noun."""

    by: list[str]  # besides the side; the second head adds the noun
    rows: tuple[str, str]


LABELLINGS = {
    "xresnet_adjectives": Labelling(["adjective"], ("xresnet_adj", "xresnet_adj_noun")),
    "xresnet_sides": Labelling([], ("xresnet_asp_pol", "xresnet_asp_pol_noun")),
}


@lru_cache(maxsize=1)
def pretrained(trunk: Model) -> Any:
    with seeded(0):  # making it draws numbers, which another thread's network must not miss
        return load_timm(trunk)


@dataclass(frozen=True)
class Targets:
    """The classes of one training's heads, and the way back from them to aspects and sides."""

    vocabulary: Vocabulary
    labelling: Labelling
    device: torch.device

    def of(self, train: Examples) -> tuple[Weights, Tensor]:
        """The classes, to be saved with the network; and each image's, a column for each head."""
        classes, columns = {}, []
        for row, noun in zip(self.labelling.rows, ([], ["noun"]), strict=True):
            found, column = find_classes(train.labels, [*noun, *self.labelling.by])
            classes[row] = class_sides(found)
            columns.append(column)
        targets = np.column_stack([*columns, train.column("noun")])
        return classes, torch.as_tensor(targets, device=self.device)

    def sizes(self, classes: Weights) -> list[int]:
        return [*(len(classes[row]) for row in self.labelling.rows), len(self.vocabulary.nouns)]

    @torch.no_grad()
    def read(
        self, network: nn.Module, classes: Weights, batches: Iterable[Tensor], examples: Examples
    ) -> dict[str, Scores]:
        network.eval()
        with fast_precision(self.device):
            outputs = [network(batch.to(self.device)) for batch in batches]
        nouns, aspects = examples.column("noun"), len(self.vocabulary.aspects)
        return {
            row: read_out(
                torch.cat([one[head] for one in outputs]).float().cpu().numpy(),
                classes[row],
                nouns,
                aspects,
            )
            for head, row in enumerate(self.labelling.rows)
        }


def fast_precision(device: torch.device) -> AbstractContextManager[object]:
    return precision(device, has_fast_bfloat16(device))


def judge_rows(job: TrainingJob, answers: dict[str, Scores]) -> float:
    """One network serves both of its rows, so dev judges them together."""
    return float(np.mean([job.dev.judge(one, job.tasks) for one in answers.values()]))


@dataclass(frozen=True)
class FrozenXResNet:
    targets: Targets
    trunk: Model

    def fit(self, job: TrainingJob) -> Iterator[Fitted]:
        return (self._train(job, seed) for seed in range(job.seeds))

    def read(self, weights: Weights, examples: Examples) -> dict[str, Scores]:
        heads = self._heads(weights, 0)
        load_weights(heads, weights)
        return self._answer(heads, weights, examples)

    def _heads(self, classes: Weights, seed: int) -> Heads:
        resnet = pretrained(self.trunk)
        with seeded(seed):
            return pooled_heads(resnet, self.targets.sizes(classes)).to(self.targets.device)

    def _answer(self, heads: Heads, classes: Weights, examples: Examples) -> dict[str, Scores]:
        batches = (torch.as_tensor(vectors) for vectors, _ in examples.chunks())
        return self.targets.read(heads, classes, batches, examples)

    def _train(self, job: TrainingJob, seed: int) -> Fitted:
        classes, targets = self.targets.of(job.train)
        heads = self._heads(classes, seed)

        def loss(_: list[int], rows: Integers) -> Tensor:
            with fast_precision(self.targets.device):
                logits = heads(torch.as_tensor(job.train.inputs(rows), device=self.targets.device))
            return summed_loss(logits, targets[rows])

        [best] = descend(
            [heads],
            [_RATE],
            job,
            loss,
            lambda _: [judge_rows(job, self._answer(heads, classes, job.dev))],
            seed=seed,
            rounds=int(np.clip(_IMAGES // len(job.train), 1, _EPOCHS)),
            round_size=len(job.train),
            patience=2,
            smallest_batch=64,
        )
        return Fitted(best.weights | classes, {"epochs": best.epochs})
