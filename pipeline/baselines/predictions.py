"""Models' answers as the tables that `evaluate` reads."""

from pathlib import Path

import numpy as np
import pandas as pd

from aspects_db.pipeline.baselines.experiments import STANDARD, Experiment
from aspects_db.pipeline.baselines.rows import ROWS
from aspects_db.pipeline.baselines.scores import Scores
from aspects_db.pipeline.baselines.training import Trained
from aspects_db.pipeline.evaluation import predictions as columns
from aspects_db.pipeline.tables.formulas import as_cell
from aspects_db.workspace import write_atomically

PREDICTIONS_FOLDER = "predictions"
_DECIMALS = 6


def write_predictions(
    out: Path,
    rows: list[str],
    trained: Trained,
    experiments: list[Experiment],
    manifest: pd.DataFrame,
    aspects: list[str],
) -> None:
    """A file for each row: its test images, then the other images of the withheld cells."""
    standard, *zero_shot = experiments
    names = manifest[[columns.ID, columns.SOURCE]].map(as_cell)
    for row in rows:
        seeds, tables = trained.outcomes[row, STANDARD].test, []
        for seed, scores in enumerate(seeds):
            table = _sides(scores, standard.test, columns.POLARITY, columns.SCORE)
            table[columns.ASPECT] = likeliest_aspects(scores, aspects)
            table[columns.aspect_scores(aspects)] = aspect_chances(scores)
            if zero_shot and ROWS[row].zero_shot:
                withheld = pd.concat(
                    _sides(
                        trained.outcomes[row, one.name].test[seed],
                        one.test,
                        columns.ZERO_SHOT,
                        columns.ZERO_SHOT_SCORE,
                    )
                    for one in zero_shot
                )
                table = pd.concat([table, withheld], axis=1, sort=False)
            if len(seeds) > 1:
                table.insert(0, columns.SEED, seed)
            tables.append(pd.concat([names.loc[table.index], table], axis=1))
        write_atomically(_file(out, row), pd.concat(tables).to_csv(index=False).encode())
    for stale in set(ROWS) - set(rows):
        _file(out, stale).unlink(missing_ok=True)


def likeliest_aspects(scores: Scores, aspects: list[str]) -> list[str]:
    """A model that rules out every aspect draws one with chances of 0, which is a miss."""
    undecided = ~np.isfinite(scores.aspect).any(axis=1) | scores.drawn
    names = [*aspects, columns.DRAWN]
    return [names[number] for number in np.where(undecided, -1, scores.aspect.argmax(axis=1))]


def aspect_chances(scores: Scores) -> np.ndarray:
    """In full where they are scored, and short where they only inform."""
    chances = scores.aspect_probabilities().astype(float)
    return chances if scores.drawn else chances.round(_DECIMALS)


def right_chances(scores: Scores) -> np.ndarray:
    return np.asarray(
        np.nan_to_num(scores.right_probabilities().astype(float), nan=0.5).round(_DECIMALS)
    )


def _sides(scores: Scores, images: pd.DataFrame, side: str, score: str) -> pd.DataFrame:
    """For each image's own aspect. With no opinion, the side is blank and the score one half."""
    own = np.arange(len(images)), images["aspect"].to_numpy()
    odds = np.nan_to_num(scores.polarity[own])
    signs = pd.arrays.IntegerArray(np.sign(odds).astype(np.int64), mask=odds == 0)
    return pd.DataFrame({side: signs, score: right_chances(scores)[own]}, images.index)


def _file(out: Path, row: str) -> Path:
    return out / PREDICTIONS_FOLDER / f"{row}.csv"
