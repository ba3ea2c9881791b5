"""Two ways to fuse an image with its noun (the paper's sections 5.3 and 5.4)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspects_db.pipeline.baselines.descent import Descent, descend, load_weights, seeded
from aspects_db.pipeline.baselines.examples import (
    ASPECT,
    POLARITY,
    Examples,
    Fitted,
    Integers,
    TrainingJob,
    Vocabulary,
    Weights,
)
from aspects_db.pipeline.baselines.scores import Floats, Scores

_RATES: tuple[float, ...] = (0.0001, 0.001, 0.01)
_ROUND = 16_384  # the most images between two looks at dev


class Concatenation(nn.Module):
    """An MLP with one hidden layer, on the image's vector followed by the one-hot noun."""

    def __init__(self, dimensions: int, nouns: int, aspects: int, units: int) -> None:
        super().__init__()
        self.nouns = nouns
        self.hidden = nn.Linear(dimensions + nouns, units)
        self.output = nn.Linear(units, aspects)
        nn.init.zeros_(self.hidden.weight[:, dimensions:])  # an unseen noun must add no noise

    def logits(self, vectors: Tensor, nouns: Tensor) -> Tensor:
        joined = torch.cat([vectors, functional.one_hot(nouns, self.nouns)], 1)
        return torch.as_tensor(self.output(self.hidden(joined).relu()))

    def aspect_logits(self, logits: Tensor) -> Tensor:
        return logits

    def aspect_loss(self, logits: Tensor, aspects: Tensor) -> Tensor:
        return functional.cross_entropy(logits, aspects)


class TensorConditioning(nn.Module):
    """T(x, n) = tanh((W0 + W n) x + b0 + B n).

    The paper gives no loss. We read (1 + T) / 2 as a probability and use its cross-entropy.
    """

    def __init__(self, dimensions: int, nouns: int, aspects: int) -> None:
        super().__init__()
        self.shared = nn.Linear(dimensions, aspects)
        nn.init.zeros_(self.shared.weight)  # one layer has no symmetry for noise to break
        # Zero, so that a noun that training never sees is left with the shared layer.
        self.noun_weight = nn.Parameter(torch.zeros(nouns, aspects, dimensions))
        self.noun_bias = nn.Parameter(torch.zeros(nouns, aspects))

    def forward(self, vectors: Tensor, nouns: Tensor) -> Tensor:
        return torch.tanh(self.logits(vectors, nouns) / 2)

    def logits(self, vectors: Tensor, nouns: Tensor) -> Tensor:
        """The log odds of (1 + T) / 2, which is twice what is inside the tanh."""
        every_noun = functional.linear(vectors, self.noun_weight.flatten(0, 1))
        own = every_noun.view(-1, *self.noun_bias.shape) + self.noun_bias
        return 2 * torch.as_tensor(self.shared(vectors) + own[torch.arange(len(nouns)), nouns])

    def aspect_logits(self, logits: Tensor) -> Tensor:
        return functional.logsigmoid(logits)

    def aspect_loss(self, logits: Tensor, aspects: Tensor) -> Tensor:
        wanted = functional.one_hot(aspects, logits.shape[1]).float()
        return functional.binary_cross_entropy_with_logits(logits, wanted)


Network = Concatenation | TensorConditioning


@dataclass(frozen=True)
class Fusion:
    """A network for each task, with an output for each aspect."""

    vocabulary: Vocabulary
    row: str
    make: Callable[[int, int, int], Network]
    device: torch.device

    def fit(self, job: TrainingJob) -> Iterator[Fitted]:
        mean, scale = job.train.moments
        rates = dict.fromkeys(job.tasks, _RATES)
        for seed in range(job.seeds):
            weights, chosen = {"mean": mean, "scale": scale}, dict[str, float]()
            for task in job.tasks:
                tries = {rate: self._train(job, task, seed, rate) for rate in rates[task]}
                rate, best = max(tries.items(), key=lambda one: one[1].score)
                rates[task] = (rate,)  # later seeds keep the first one's rate
                weights |= {f"{task}.{name}": value for name, value in best.weights.items()}
                chosen |= {f"{task}_rate": rate, f"{task}_epochs": best.epochs}
            yield Fitted(weights, chosen)

    def read(self, weights: Weights, examples: Examples) -> dict[str, Scores]:
        moments = weights["mean"], weights["scale"]
        answers = {}
        for task in {name.partition(".")[0] for name in weights} & {ASPECT, POLARITY}:
            network = self._network(len(weights["mean"]), 0)
            load_weights(network, weights, f"{task}.")
            answers[task] = _answer(network, moments, examples)
        # A zero-shot job has no network for the aspect, and its answer goes unused.
        aspect = answers.get(ASPECT, answers[POLARITY]).aspect
        return {self.row: Scores(aspect, answers[POLARITY].polarity)}

    def _network(self, dimensions: int, seed: int) -> Network:
        with seeded(seed):
            network = self.make(
                dimensions, len(self.vocabulary.nouns), len(self.vocabulary.aspects)
            )
        return network.to(self.device)

    def _train(self, job: TrainingJob, task: str, seed: int, rate: float) -> Descent:
        train, moments = job.train, job.train.moments
        network = self._network(len(moments[0]), seed)
        nouns = train.column("noun")
        aspects = torch.as_tensor(train.column("aspect"), device=self.device)
        right = torch.as_tensor(train.column("polarity") > 0, device=self.device).float()

        def loss(rows: Integers) -> Tensor:
            logits = _logits(network, moments, train.inputs(rows), nouns[rows])
            if task == ASPECT:
                return network.aspect_loss(logits, aspects[rows])
            own = logits.gather(1, aspects[rows, None])[:, 0]
            return functional.binary_cross_entropy_with_logits(own, right[rows])

        def judge() -> float:
            return job.dev.judge(_answer(network, moments, job.dev), [task])

        return descend(
            network,
            job,
            loss,
            judge,
            seed=seed,
            rate=rate,
            rounds=30,
            round_size=min(len(train), _ROUND),
            patience=3 if len(train) < _ROUND else 2,
        )


def _logits(
    network: Network, moments: tuple[Floats, Floats], vectors: Floats, nouns: Integers
) -> Tensor:
    device = next(network.parameters()).device
    vectors -= moments[0]  # in place, since Examples gives copies
    vectors /= moments[1]
    scaled = torch.as_tensor(vectors, device=device)
    return network.logits(scaled, torch.as_tensor(nouns, device=device))


@torch.no_grad()
def _answer(network: Network, moments: tuple[Floats, Floats], examples: Examples) -> Scores:
    logits = torch.cat([_logits(network, moments, *chunk) for chunk in examples.chunks()]).cpu()
    return Scores(network.aspect_logits(logits).numpy(), logits.numpy())
