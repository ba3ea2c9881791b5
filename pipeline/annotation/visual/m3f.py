"""Multimodal matrix factorisation: features = codes @ P and topics = codes @ Q."""

import numpy as np

from aspects_db.pipeline.annotation.arrays import Array, sample_rows, unit_sum
from aspects_db.pipeline.annotation.visual.batches import mini_batches
from aspects_db.progress import Progress

_PENALTY = 0.1
_TEXT_WEIGHT = 0.1


def fit_m3f(
    features: Array,
    topics: Array,
    codes: int,
    *,
    bias: bool,
    seed: int,
    progress: Progress,
    penalty: float = _PENALTY,
    text_weight: float = _TEXT_WEIGHT,
) -> dict[str, Array]:
    """Each batch's codes are solved exactly, then P and Q take a step down their gradients.

    The post gives no balance between its two errors. `text_weight` is the text's deviation beside
    the features'. At 1, most codes go to text that no image can predict.
    """
    sample = sample_rows(len(features), 10_000, seed)
    sides = features[sample], topics[sample]
    centre = np.concatenate([side.mean(axis=0) * bias for side in sides])
    scale = np.concatenate(
        [np.full_like(side[0], np.sqrt(side.var(axis=0).sum()) or 1) for side in sides]
    )
    scale[features.shape[1] :] /= text_weight
    both = np.random.default_rng(seed).normal(0, len(scale) ** -0.5, (codes, len(scale)))
    both, identity = both.astype(np.float32), np.eye(codes, dtype=np.float32)
    moments = None
    for rows, step in mini_batches(len(features), seed, "Training M3F", progress):
        batch = (np.hstack([features[rows], topics[rows]]) - centre) / scale
        code = np.linalg.solve(both @ both.T + penalty * identity, both @ batch.T).T
        decay = penalty / len(features)
        gradient = code.T @ (code @ both - batch) / len(rows) + decay * both
        # Scaling by the codes' running second moments leaves no step size to choose.
        latest = code.T @ code / len(rows) + decay * identity
        moments = latest if moments is None else 0.9 * moments + 0.1 * latest
        both -= 0.1 * step * np.linalg.solve(moments, gradient)
    width = features.shape[1]
    return {
        "p": both[:, :width],
        "q": both[:, width:],
        "centre": centre,
        "scale": scale,
        "penalty": np.array([penalty]),
    }


def embed_m3f(
    arrays: dict[str, Array], features: Array, *, empty_text: bool, code_space: bool
) -> Array:
    """The topics that an image's code predicts.

    With `empty_text`, Q'Q stays in the inverse as in the post, which takes missing text for empty
    text. With `code_space`, the code itself is returned, though its axes are not topics.
    """
    p, q, centre, scale = (arrays[name] for name in ("p", "q", "centre", "scale"))
    width = p.shape[1]
    gram = arrays["penalty"] * np.eye(len(p)) + p @ p.T + empty_text * (q @ q.T)
    code = np.linalg.solve(gram, p @ ((features - centre[:width]) / scale[:width]).T).T
    return code if code_space else unit_sum(code @ q * scale[width:] + centre[width:])
