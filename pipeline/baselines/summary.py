"""From the models' answers on test to the figures in results.json."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from aspects_db.pipeline.baselines.examples import ASPECT, POLARITY, Vocabulary
from aspects_db.pipeline.baselines.experiments import STANDARD, Experiment
from aspects_db.pipeline.baselines.rows import ROWS
from aspects_db.pipeline.baselines.scores import Scores
from aspects_db.pipeline.baselines.training import Trained
from aspects_db.pipeline.evaluation.figures import Answers, Figures, Json, Labels, headline
from aspects_db.pipeline.rules.pool import Mask

CONFIDENT = 0.8  # a mistake below this is a near guess, and says nothing of the tag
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
    standard, *zero_shot = experiments
    withheld = pd.concat([standard.test[:0], *(one.test for one in zero_shot)])
    labels = Labels(vocabulary.nouns, vocabulary.aspects, standard.train, standard.test, withheld)
    figures = Figures(labels, only)

    def answers(row: str) -> Answers:
        """Where cells take turns, each one's come from its own experiment."""
        seeds = trained.outcomes[row, STANDARD].test
        turns = [trained.outcomes[row, one.name].test for one in zero_shot if ROWS[row].zero_shot]
        return Answers(
            [scores.guesses() for scores in seeds],
            [scores.hits(standard.test) for scores in seeds],
            [Scores.join(parts).hits(withheld) for parts in zip(*turns, strict=True)],
        )

    details = {row: figures.details(answers(row)) for row in rows}
    models = {row: headline(one) for row, one in details.items()}
    return {"models": models, **figures.overview(), "details": details}


def confident_mistakes(
    scores: Scores, test: pd.DataFrame, manifest: pd.DataFrame, vocabulary: Vocabulary
) -> dict[str, list[dict[str, Any]]]:
    """The test images on which a model was sure and wrong. They often show a bad tag."""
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
        table = images.assign(answer=answer, confidence=confidence)
        table = table[wrong & (confidence >= CONFIDENT)]
        top = table.sort_values("confidence", ascending=False, kind="stable").head(_MISTAKES_SHOWN)
        return [{str(key): value for key, value in row.items()} for row in top.to_dict("records")]

    return {
        "polarity": surest(margins < 0, other_side, expit(-margins.astype(float))),
        "aspect": surest(guessed != aspects, np.take(vocabulary.aspects, guessed), sure),
    }
