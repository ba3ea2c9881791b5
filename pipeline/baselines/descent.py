"""Gradient descent on frozen features, stopped by dev."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from aspects_db.pipeline.baselines.examples import Integers, TrainingJob, Weights

_global_generator = threading.Lock()


class Descent(NamedTuple):
    score: float
    epochs: float
    weights: Weights


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making a network. Layers draw from torch's one generator, which all threads share."""
    with _global_generator, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def weights_of(network: nn.Module) -> Weights:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Weights, prefix: str = "") -> None:
    network.load_state_dict(
        {name: torch.as_tensor(weights[prefix + name]) for name in network.state_dict()}
    )


def descend(
    network: nn.Module,
    job: TrainingJob,
    loss: Callable[[Integers], Tensor],
    judge: Callable[[], float],
    *,
    seed: int,
    rate: float,
    rounds: int,
    round_size: int,
    patience: int,
    smallest_batch: int = 32,
) -> Descent:
    """Run AdamW on the `loss` of batches of train, and keep the weights that `judge` likes best.

    It is asked after each round of about `round_size` images, if there is a choice.
    """
    size = len(job.train)
    batch = int(np.clip(size // 64, smallest_batch, 256))
    batches_in_round = max(round_size // batch, 1)
    batches = _batches(size, batch, np.random.default_rng(seed))
    optimiser = torch.optim.AdamW(network.parameters(), rate, fused=True)
    best, seen, waited = Descent(-np.inf, 0, {}), 0, 0
    for _ in range(rounds):
        network.train()
        for _ in range(batches_in_round):
            job.stop_if_cancelled()
            rows = next(batches)
            optimiser.zero_grad()
            loss(rows).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            seen += len(rows)
        optimiser.zero_grad()
        network.eval()
        waited += 1
        if (score := judge() if rounds > 1 else 0.0) > best.score:
            best, waited = Descent(score, round(seen / size, 1), weights_of(network)), 0
        if waited == patience:
            break
    return best


def _batches(size: int, batch: int, random: np.random.Generator) -> Iterator[Integers]:
    while True:  # of even sizes, since batch normalisation cannot take a last batch of one
        yield from np.array_split(random.permutation(size), max(size // batch, 1))
