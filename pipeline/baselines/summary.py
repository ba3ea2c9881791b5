"""From the models' answers on test to the figures in results.json."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from aspects_db.pipeline.baselines.examples import ASPECT, POLARITY, Vocabulary
from aspects_db.pipeline.baselines.experiments import STANDARD, Experiment
from aspects_db.pipeline.baselines.metrics import Scorer
from aspects_db.pipeline.baselines.rows import METRICS, ROWS
from aspects_db.pipeline.baselines.scores import Floats, Scores
from aspects_db.pipeline.baselines.training import Trained
from aspects_db.pipeline.rules.pool import Mask
from aspects_db.spec import cell_name

RESAMPLES = 1000
SEVERAL_CELLS = "aspect_f1_several_cells"

Json = dict[str, Any]
_MISTAKES_SHOWN = 12


def summarise(
    rows: list[str], trained: Trained, experiments: list[Experiment], vocabulary: Vocabulary
) -> Json:
    standard, *zero_shot = experiments
    summary = _score_tests(rows, trained, experiments, vocabulary)
    details = summary["details"]
    for row in rows:
        details[row]["dev"] = {
            metric: float(np.mean([one[task] for one in trained.outcomes[row, STANDARD].dev]))
            for metric, task in (("aspect_f1", ASPECT), ("polarity_accuracy", POLARITY))
        }
        details[row]["chosen"] = {
            one.name: trained.outcomes[row, one.name].chosen
            for one in experiments
            if (row, one.name) in trained.outcomes
        }
    return {
        "models": summary["models"],
        "best_on_dev": max(rows, key=lambda row: sum(details[row]["dev"].values())),
        "images": {part: len(getattr(standard, part)) for part in ("train", "dev", "test")},
        "zero_shot_in_turn": len(zero_shot) > 1,
        **summary,
    }


def summarise_verified(
    rows: list[str],
    trained: Trained,
    experiments: list[Experiment],
    vocabulary: Vocabulary,
    verified: Mask,
) -> Json | None:
    """The same models' scores on the verified test images alone, if there are any."""
    summary = _score_tests(rows, trained, experiments, vocabulary, verified)
    return summary if summary["test_cells"] or summary["zero_shot_cells"] else None


def _score_tests(
    rows: list[str],
    trained: Trained,
    experiments: list[Experiment],
    vocabulary: Vocabulary,
    only: Mask | None = None,
) -> Json:
    """`only` says of each row of the manifest whether it counts."""
    details: Json = {row: {"cells": defaultdict(dict)} for row in rows}

    def counted(test: pd.DataFrame) -> Mask:
        return np.ones(len(test), bool) if only is None else only[test.index]

    def answers(row: str, parts: list[Experiment]) -> list[Scores]:
        """For each seed. Where cells take turns, each one's come from its own experiment."""
        kept = np.concatenate([counted(one.test) for one in parts])
        seeds = zip(*(trained.outcomes[row, one.name].test for one in parts), strict=True)
        return [Scores.join(scores).of(kept) for scores in seeds]

    def record(row: str, metric: str, scorer: Scorer, by_cell: Floats, within: str) -> None:
        details[row][metric] = _figure([scorer.average(one, within) for one in by_cell])
        for name, value in zip(_names(scorer, vocabulary), by_cell.mean(0)[:, 0], strict=True):
            details[row]["cells"][name][metric] = float(value)

    def sizes(scorer: Scorer) -> dict[str, int]:
        return dict(zip(_names(scorer, vocabulary), scorer.cells["images"].tolist(), strict=True))

    standard, *zero_shot = experiments
    tested, withheld = {}, {}
    if len(truth := standard.test[counted(standard.test)]):
        scorer = Scorer(truth, RESAMPLES)
        tested, several = sizes(scorer), scorer.cells["noun"].duplicated(keep=False).to_numpy()
        for row in rows:
            seeds = answers(row, [standard])
            f1 = np.stack([scorer.cell_f1(scores.guesses()) for scores in seeds])
            accuracy = np.stack([scorer.cell_accuracy(scores.hits(truth)) for scores in seeds])
            record(row, "aspect_f1", scorer, f1, "noun")
            record(row, "polarity_accuracy", scorer, accuracy, "aspect")
            if several.any():
                by_seed = [scorer.average(one, "noun", several) for one in f1]
                details[row][SEVERAL_CELLS] = _figure(by_seed)

    if zero_shot and len(truth := pd.concat(one.test[counted(one.test)] for one in zero_shot)):
        scorer = Scorer(truth, RESAMPLES)
        withheld = sizes(scorer)
        for row in (row for row in rows if ROWS[row].zero_shot):
            seeds = answers(row, zero_shot)
            accuracy = np.stack([scorer.cell_accuracy(scores.hits(truth)) for scores in seeds])
            record(row, "zero_shot_accuracy", scorer, accuracy, "aspect")

    return {
        "models": {
            row: {metric: details[row].get(metric, {}).get("score") for metric in METRICS}
            for row in rows
        },
        "test_cells": tested,
        "zero_shot_cells": withheld,
        "details": {row: {**one, "cells": dict(one["cells"])} for row, one in details.items()},
    }


def _figure(by_seed: list[Floats]) -> Json:
    """The mean over seeds, and the middle 95% of that mean over resamples of test."""
    values = np.stack(by_seed)
    mean = values.mean(0).round(12)  # so that a coin's 1/2 is not 0.49999999999999994
    return {
        "score": float(mean[0]),
        "interval": np.quantile(mean[1:], [0.025, 0.975]).tolist(),
        "seeds": values[:, 0].tolist(),
    }


def _names(scorer: Scorer, vocabulary: Vocabulary) -> list[str]:
    return [
        cell_name(vocabulary.nouns[noun], vocabulary.aspects[aspect])
        for noun, aspect in zip(scorer.cells["noun"], scorer.cells["aspect"], strict=True)
    ]


def confident_mistakes(
    scores: Scores, test: pd.DataFrame, manifest: pd.DataFrame, vocabulary: Vocabulary
) -> dict[str, list[dict[str, Any]]]:
    """The test images on which a model was surest and wrong. They often show a bad tag."""
    if scores.drawn:
        return {"polarity": [], "aspect": []}
    aspects, polarities = test["aspect"].to_numpy(), test["polarity"].to_numpy()
    margins, probabilities = scores.margins(test), scores.aspect_probabilities()
    guessed, sure = probabilities.argmax(1), probabilities.max(1)
    other_side = [
        vocabulary.words[aspect][int(polarity < 0)][0]
        for aspect, polarity in zip(aspects, polarities, strict=True)
    ]
    images = manifest.loc[test.index, ["photo_id", "file", "noun", "aspect", "adjective"]]

    def surest(wrong: Any, answer: Any, confidence: Any) -> list[dict[str, Any]]:
        table = images.assign(answer=answer, confidence=confidence)[wrong]
        top = table.sort_values("confidence", ascending=False, kind="stable").head(_MISTAKES_SHOWN)
        return [{str(key): value for key, value in row.items()} for row in top.to_dict("records")]

    return {
        "polarity": surest(margins < 0, other_side, expit(-margins.astype(float))),
        "aspect": surest(
            (guessed != aspects) & (sure > 0), np.take(vocabulary.aspects, guessed), sure
        ),
    }
