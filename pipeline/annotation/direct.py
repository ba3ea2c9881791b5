"""The default: regress from features straight onto the labels, then calibrate each concept."""

import numpy as np
from scipy.special import expit

from aspects_db.pipeline.annotation.arrays import Array, divide, sample_rows
from aspects_db.pipeline.annotation.calibration import fit_curves
from aspects_db.pipeline.annotation.regression import fit_ridge, predict
from aspects_db.progress import Progress

_MOST_CHECKED = 30_000
_TAGS_SHARE = 0.5  # beside prompts, for a concept that many images name
_HALF_TRUSTED = 20  # images


def fit_direct(
    features: Array, mentions: Array, prompts: Array | None, seed: int, progress: Progress
) -> dict[str, Array]:
    """`mentions` is images by concepts. `prompts`, if given, has a vector for each concept."""
    checked = sample_rows(len(features), _MOST_CHECKED, seed)
    arrays, scores = fit_ridge(features, mentions, checked, seed, progress)
    scale = np.ones(mentions.shape[1])
    if prompts is not None:
        likeness, counts = features[checked] @ prompts.T, mentions.sum(axis=0)
        share = _TAGS_SHARE * counts / (counts + _HALF_TRUSTED)
        scale, of_prompts = divide(share, scores.std(0)), divide(1 - share, likeness.std(0))
        scores = scores * scale + likeness * of_prompts
        arrays["prompts"] = prompts.T * of_prompts
    # The mixing and the standardising are linear, so they are folded into the weights.
    centre, spread = scores.mean(axis=0, dtype=np.float64), scores.std(axis=0, dtype=np.float64)
    spread[spread < 1e-9] = 1
    arrays["weights"] *= scale / spread
    arrays["bias"] = (arrays["bias"] * scale - centre) / spread
    if prompts is not None:
        arrays["prompts"] /= spread
    return arrays | fit_curves((scores - centre) / spread, mentions[checked].astype(np.float64))


def score_direct(arrays: dict[str, Array], features: Array) -> Array:
    scores = predict(arrays, features)
    if "prompts" in arrays:
        scores += features @ arrays["prompts"]
    return np.asarray(arrays["height"] * expit(arrays["slope"] * scores + arrays["offset"]))
