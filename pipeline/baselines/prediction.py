"""The paper's Figure 1: an image and a noun go in, aspects and their polarities come out."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from aspects_db.errors import BadInput
from aspects_db.pipeline.baselines.examples import Examples, Vocabulary
from aspects_db.pipeline.baselines.learners import input_kind, make_learner, read_inputs
from aspects_db.pipeline.baselines.rows import ROWS, find_row
from aspects_db.pipeline.baselines.saving import read_saved, read_weights
from aspects_db.pipeline.features.names import require_models_extra
from aspects_db.pipeline.features.reading import read_image
from aspects_db.spec import clean_tag
from aspects_db.spec.table import did_you_mean


class AspectAnswer(BaseModel):
    aspect: str
    probability: float  # that this is the aspect to remark on
    polarity: int | None = None  # None where the model cannot say
    confidence: float | None = None  # in that side
    adjectives: list[str] = []  # the spec's words for that side
    seen: bool  # whether the release has this cell


class Prediction(BaseModel):
    model: str
    noun: str
    aspects: list[AspectAnswer]  # the likeliest first


def predict(out: Path, image: Path, noun: str, model: str | None = None) -> Prediction:
    saved = read_saved(out)
    vocabulary, settings = saved.vocabulary, saved.settings
    row = saved.best_on_dev if model is None else find_row(model)
    if row not in saved.rows:
        raise BadInput(f"{row} was not trained in {out}. These were: {', '.join(saved.rows)}.")
    number = _find_noun(noun, vocabulary)
    name = ROWS[row].learner
    if ROWS[row].needs_torch:
        require_models_extra(f"The model {row}")
    weights = read_weights(out, saved, name)
    read_image(image)  # refused before a network takes seconds to load

    inputs = read_inputs(input_kind(name, settings), settings, [image])
    if name in saved.widths and inputs.shape[1] != saved.widths[name]:
        raise BadInput(f"The features have changed since {out} was trained. Run `baselines` again.")
    examples = Examples(pd.DataFrame({"noun": [number]}), inputs)
    scores = make_learner(name, vocabulary, settings, out).read(weights, examples)[row]

    answers = []
    for aspect, (probability, right) in enumerate(
        zip(scores.aspect_probabilities()[0], scores.right_probabilities()[0], strict=True)
    ):
        answer = AspectAnswer(
            aspect=vocabulary.aspects[aspect],
            probability=probability,
            seen=(number, aspect) in vocabulary.cells,
        )
        if not np.isnan(right) and right != 0.5:
            answer.polarity = 1 if right > 0.5 else -1
            answer.confidence = float(max(right, 1 - right))
            answer.adjectives = vocabulary.words[aspect][int(right > 0.5)]
        answers.append(answer)
    answers.sort(key=lambda answer: -answer.probability)
    return Prediction(model=row, noun=vocabulary.nouns[number], aspects=answers)


def _find_noun(noun: str, vocabulary: Vocabulary) -> int:
    known = [clean_tag(one) for one in vocabulary.nouns]
    if clean_tag(noun) not in known:
        raise BadInput(
            f'The models know no noun "{noun}".{did_you_mean(noun, vocabulary.nouns)} '
            f"They know: {', '.join(vocabulary.nouns)}."
        )
    return known.index(clean_tag(noun))
