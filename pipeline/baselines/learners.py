"""Making each learner and its inputs. torch is imported only for those that need it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aspects_db.pipeline.baselines.examples import Learner, Vocabulary
from aspects_db.pipeline.baselines.linear import AdjectiveNoun, Logistic, Statistical
from aspects_db.pipeline.baselines.probe import PromptProbe
from aspects_db.pipeline.baselines.prompts import PairVectors, Prompts
from aspects_db.pipeline.baselines.rows import ROWS
from aspects_db.pipeline.features import extract_features
from aspects_db.pipeline.features.extraction import extract_with
from aspects_db.pipeline.features.names import find_trunk
from aspects_db.progress import Progress, silent
from aspects_db.spec.baselines import Baselines

NOTHING, FEATURES, TRUNK, PIXELS = "nothing", "features", "trunk", "pixels"
CHECKPOINTS = "checkpoints"


def input_kind(learner: str, settings: Baselines) -> str:
    if learner.startswith("xresnet"):
        return PIXELS if settings.finetune else TRUNK
    return NOTHING if learner == "statistical" else FEATURES


def training_alone(rows: Sequence[str], settings: Baselines) -> frozenset[str]:
    """The learners that cannot train beside others: they need every core, or the accelerator."""
    networks = {ROWS[row].learner for row in rows if ROWS[row].needs_torch}
    if networks:
        from aspects_db.pipeline.features.devices import choose_device, is_accelerator

        if is_accelerator(choose_device()):
            return frozenset(networks)
    return frozenset(name for name in networks if input_kind(name, settings) == PIXELS)


def read_inputs(
    kind: str, settings: Baselines, files: Sequence[Path], progress: Progress = silent
) -> NDArray[Any]:
    if kind == FEATURES:
        return extract_features(settings.features, files, progress)
    if kind == TRUNK:
        return extract_with(
            find_trunk(settings.xresnet_trunk),
            files,
            lambda _, done, total: progress("Running XResNet's trunk", done, total),
        )
    return np.array(files, object)


def make_learner(
    name: str,
    vocabulary: Vocabulary,
    settings: Baselines,
    out: Path,
    pairs: PairVectors | None = None,
    progress: Progress = silent,
) -> Learner:
    """Only training needs the prompts' `pairs`: they end up in the weights."""
    match name:
        case "statistical":
            return Statistical(vocabulary)
        case "logistic_adj_noun":
            return AdjectiveNoun(vocabulary)
        case "logistic_noun_agnostic" | "logistic_noun_specific":
            return Logistic(vocabulary, name, by_noun=name == "logistic_noun_specific")
        case "prompts":
            return Prompts(vocabulary, pairs or {})
        case "prompt_probe":
            return PromptProbe(vocabulary, pairs or {})
        case "mlp_10" | "mlp_500" | "tensor_conditioning":
            return _fusion(name, vocabulary)
    return _xresnet(name, vocabulary, settings, out, progress)


def _fusion(name: str, vocabulary: Vocabulary) -> Learner:
    from aspects_db.pipeline.baselines.fusion import Concatenation, Fusion, TensorConditioning
    from aspects_db.pipeline.features.devices import choose_device

    if name == "tensor_conditioning":
        return Fusion(vocabulary, name, TensorConditioning, choose_device())
    make = partial(Concatenation, units=int(name.removeprefix("mlp_")))
    return Fusion(vocabulary, name, make, choose_device())


def _xresnet(
    name: str, vocabulary: Vocabulary, settings: Baselines, out: Path, progress: Progress
) -> Learner:
    from aspects_db.pipeline.baselines.finetuning import FineTunedXResNet
    from aspects_db.pipeline.baselines.xresnet_rows import LABELLINGS, FrozenXResNet, Targets
    from aspects_db.pipeline.features.devices import choose_device

    targets = Targets(vocabulary, LABELLINGS[name], choose_device())
    trunk = find_trunk(settings.xresnet_trunk)
    if settings.finetune:
        epochs = settings.finetune_epochs
        return FineTunedXResNet(targets, trunk, out / CHECKPOINTS, epochs, progress)
    return FrozenXResNet(targets, trunk)
