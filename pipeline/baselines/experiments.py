"""Which images train, tune and test: the standard split, and the zero-shot ones."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from aspects_db.errors import BadInput
from aspects_db.pipeline.baselines.examples import ASPECT, POLARITY, Vocabulary
from aspects_db.pipeline.baselines.rows import split_lists
from aspects_db.pipeline.evaluation.figures import numbered
from aspects_db.spec import Spec, cell_name, plain_word
from aspects_db.spec.table import did_you_mean

STANDARD = "standard"

_SETTING = "--zero-shot or baselines.zero_shot_cells"
_log = logging.getLogger(__name__)


class Experiment(NamedTuple):
    name: str
    tasks: tuple[str, ...]
    train: pd.DataFrame
    dev: pd.DataFrame
    test: pd.DataFrame


def describe(manifest: pd.DataFrame, spec: Spec) -> Vocabulary:
    nouns, aspects = (sorted(set(manifest[name])) for name in ("noun", "aspect"))
    cells = manifest[["noun", "aspect"]].drop_duplicates().itertuples(index=False)
    if unknown := [aspect for aspect in aspects if aspect not in spec.aspects]:
        raise BadInput(f'The release is damaged: its spec has no aspect "{unknown[0]}".')
    return Vocabulary(
        nouns=nouns,
        aspects=aspects,
        cells=sorted((nouns.index(noun), aspects.index(aspect)) for noun, aspect in cells),
        words=[(spec.aspects[aspect].left, spec.aspects[aspect].right) for aspect in aspects],
    )


def zero_shot_request(texts: list[str]) -> list[str]:
    """[] for the release's own cells, ["each"], ["none"], or the names of cells."""
    asked = ["/".join(map(plain_word, text.split("/"))) for text in split_lists(texts)]
    for text in asked:
        if "/" not in text and asked not in (["each"], ["none"]):
            raise BadInput(
                f'"{text}" is not a cell. Give {_SETTING} cells such as dog/age, '
                'or only "each", or only "none".'
            )
    return asked


def plan_experiments(
    manifest: pd.DataFrame, vocabulary: Vocabulary, zero_shot: list[str]
) -> list[Experiment]:
    """The standard experiment, then any zero-shot ones."""
    if not {"train", "test"} <= set(manifest["split"]):
        raise BadInput("The release needs both train and test images. See release.splits.")
    labels = numbered(manifest, vocabulary.nouns, vocabulary.aspects)
    experiments = [_experiment(STANDARD, (ASPECT, POLARITY), labels, manifest["split"])]
    for name, split in _zero_shot_splits(manifest, zero_shot_request(zero_shot)).items():
        _check_aspects_stay(manifest, split)
        experiments.append(_experiment(name, (POLARITY,), labels, split))
    return experiments


def _zero_shot_splits(manifest: pd.DataFrame, asked: list[str]) -> dict[str, "pd.Series[str]"]:
    if asked == ["none"]:
        return {}
    if not asked:
        own = manifest["zero_shot_split"]
        return {"zero-shot": own} if (own == "test").any() else {}

    cells = pd.Series(map(cell_name, manifest["noun"], manifest["aspect"])).map(plain_word)
    # Made from the standard split, which is 70/30 in this way and keeps any grouping by owner.
    rest = np.where(manifest["split"] == "test", "dev", "train")

    def withhold(names: list[str]) -> "pd.Series[str]":
        return pd.Series(np.where(cells.isin(names), "test", rest), dtype=str)

    known = sorted(set(cells))
    if asked == ["each"]:
        shared = manifest.groupby("aspect")["noun"].transform("nunique") > 1
        if not shared.any():
            raise BadInput(
                f'No aspect has two nouns, so none can be withheld. Set {_SETTING} "none".'
            )
        turns = sorted(set(cells[shared]))
        return {f"zero-shot-{turn}": withhold([cell]) for turn, cell in enumerate(turns, 1)}
    for cell in asked:
        if cell not in known:
            raise BadInput(f'The release has no cell "{cell}".{did_you_mean(cell, known)}')
    return {"zero-shot": withhold(asked)}


def _check_aspects_stay(manifest: pd.DataFrame, split: "pd.Series[str]") -> None:
    withheld = manifest[split == "test"]
    for aspect in sorted(set(withheld["aspect"]) - set(manifest["aspect"][split == "train"])):
        nouns = sorted(set(withheld["noun"][withheld["aspect"] == aspect]))
        raise BadInput(
            f"Withholding {', '.join(cell_name(noun, aspect) for noun in nouns)} for zero-shot "
            f'leaves the aspect "{aspect}" with no training images. '
            f'Set {_SETTING} to other cells, to "each" or to "none".'
        )


def _experiment(
    name: str, tasks: tuple[str, ...], labels: pd.DataFrame, split: "pd.Series[str]"
) -> Experiment:
    train, dev, test = (labels[split == part] for part in ("train", "dev", "test"))
    if dev.empty:
        _log.info("The %s split has no dev images, so settings are chosen on part of train.", name)
        fifth = train.groupby(["noun", "aspect", "polarity"]).cumcount() % 5 == 4
        train, dev = train[~fifth], train[fifth] if fifth.any() else train
    return Experiment(name, tasks, train, dev, test)
