import pandas as pd
import pytest

from aspects_db.pipeline.baselines.metrics import aspect_f1, polarity_accuracy

TRUTH = pd.DataFrame(
    [
        ("dog", "age", -1),
        ("dog", "age", 1),
        ("dog", "age", 1),
        ("dog", "size", 1),
        ("cat", "age", -1),
        ("cat", "age", 1),
    ],
    columns=["noun", "aspect", "polarity"],
    index=range(10, 16),
)


def test_aspect_f1_averages_over_a_nouns_aspects_then_over_nouns():
    # dog/age: P 1, R 2/3, F1 4/5. dog/size: P 1/2, R 1, F1 2/3. cat/age: P 1, R 1/2, F1 2/3;
    # size is no aspect of cat, so guessing it is only a miss.
    guesses = ["age", "age", "size", "size", "age", "size"]
    assert aspect_f1(TRUTH, guesses) == pytest.approx(((4 / 5 + 2 / 3) / 2 + 2 / 3) / 2)


def test_an_aspect_never_guessed_scores_zero():
    assert aspect_f1(TRUTH, ["age"] * 6) == pytest.approx(((6 / 7 + 0) / 2 + 1) / 2)


def test_polarity_accuracy_averages_over_an_aspects_nouns_then_over_aspects():
    # dog/age 1/3, cat/age 1/2, dog/size 1.
    guesses = [-1, -1, -1, 1, 1, 1]
    assert polarity_accuracy(TRUTH, guesses) == pytest.approx(((1 / 3 + 1 / 2) / 2 + 1) / 2)
