"""From a concept's scores to the chance that it is in the image, with tags as the only evidence.

People tag a small part of what they see, and a different part for each concept. If they name a
concept in a share c of the images that show it, then P(shown) = P(named) / c, and c is about the
mean P(named) of the images that do name it (Elkan and Noto's estimate).
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from aspects_db.pipeline.annotation.arrays import Array

_USUAL_SLOPE = 1.5  # for each deviation of the scores
_USUAL_SHARE = 0.1  # of the images, where no concept of the list gives a better guess
_LARGEST_SHARE = 0.5


def fit_curves(scores: Array, named: Array) -> dict[str, Array]:
    """For each concept: chance = height * sigmoid(slope * score + offset), a cut, and an AUC.

    `scores` are standardised, and each comes from a model that did not see its image.
    """
    columns = list(zip(scores.T, named.T, strict=True))
    slope, offset = np.array([_fit_naming(*column) for column in columns]).T
    auc = np.array([_auc(*column) for column in columns])
    rising = expit(slope * scores + offset)
    # The share of images that show a concept is the mean of P(named) / c. The ceiling cancels.
    share = np.minimum(rising.mean(axis=0) ** 2 / (rising**2).mean(axis=0), _LARGEST_SHARE)

    # Scores that tell nothing make a concept seem to be everywhere. So an estimate counts as far
    # as its AUC is two standard errors above chance, and the rest is the list's usual share.
    trust = np.clip((auc - 0.5 - (3 * named.sum(axis=0) + 1e-9) ** -0.5) / 0.15, 0, 1)
    usual = np.median(share[trust > 0.5]) if (trust > 0.5).any() else _USUAL_SHARE
    share = np.maximum(share**trust * usual ** (1 - trust), named.mean(axis=0))
    height = share / rising.mean(axis=0)
    cut = np.array([_best_cut(chances) for chances in (height * rising).T])
    return {"slope": slope, "offset": offset, "height": height, "cut": cut, "auc": auc}


def _auc(scores: Array, named: Array) -> float:
    count, rest = named.sum(), (1 - named).sum()
    if min(count, rest) < 0.5:
        return 0.5
    ranks = rankdata(scores) / len(scores)
    return float(0.5 + ranks @ named / count - ranks @ (1 - named) / rest)


def _fit_naming(scores: Array, named: Array) -> tuple[float, float]:
    """P(named) as a sigmoid with a ceiling, since even the plainest dog is not always tagged."""
    if not named.any():
        return _USUAL_SLOPE, -3.0

    def loss(values: Array) -> tuple[float, Array]:
        slope, offset, top = values
        rising, ceiling = expit(slope * scores + offset), expit(top)
        chance = np.clip(ceiling * rising, 1e-12, 1 - 1e-12)
        pull = (chance - named) / (1 - chance)
        along = pull * (1 - rising)
        away = slope - _USUAL_SLOPE  # the priors matter only where few images name the concept
        value = -named @ np.log(chance) - (1 - named) @ np.log1p(-chance)
        gradient = [along @ scores + away, along.sum(), pull.sum() * (1 - ceiling) + top / 5]
        return value + away**2 / 2 + top**2 / 10, np.array(gradient)

    bounds = [(0.2, 10), (-25, 5), (-12, 12)]
    slope, offset, _ = minimize(loss, [_USUAL_SLOPE, -2, 0], jac=True, bounds=bounds).x
    return float(slope), float(offset)


def _best_cut(scores: Array) -> float:
    """Half the best expected F1, which is where one more image stops raising it.

    Where scores tell little, the best F1 chooses every image, which helps nobody. So the cut is
    also well above the mean.
    """
    chances = -np.sort(-np.minimum(scores, 1))
    expected = chances.cumsum() / (np.arange(1, len(chances) + 1) + chances.sum())
    return float(max(expected.max(), min(1.5 * chances.mean(), 0.5)))
