"""The test images on which a model was surest and wrong. They often show a bad tag."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from aspects_db.pipeline.baselines.examples import Vocabulary
from aspects_db.pipeline.baselines.scores import Scores

_SHOWN = 12


def confident_mistakes(
    scores: Scores, test: pd.DataFrame, manifest: pd.DataFrame, vocabulary: Vocabulary
) -> dict[str, list[dict[str, Any]]]:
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
        top = table.sort_values("confidence", ascending=False, kind="stable").head(_SHOWN)
        return [{str(key): value for key, value in row.items()} for row in top.to_dict("records")]

    return {
        "polarity": surest(margins < 0, other_side, expit(-margins.astype(float))),
        "aspect": surest(
            (guessed != aspects) & (sure > 0), np.take(vocabulary.aspects, guessed), sure
        ),
    }
