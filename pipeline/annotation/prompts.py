"""Concepts through the text side of a model such as SigLIP."""

from collections.abc import Sequence

import numpy as np

from aspects_db.pipeline.annotation.arrays import Array, unit_length
from aspects_db.pipeline.annotation.files.concepts import Concept
from aspects_db.pipeline.features import embed_texts
from aspects_db.pipeline.features.prompts import prompts_for_any


def prompt_vectors(extractor: str, concepts: Sequence[Concept]) -> Array:
    """The mean of a few prompts for each concept, and of the user's own text."""
    prompts = [
        [text for name in concept.names for text in prompts_for_any(name.lower())]
        + [concept.text.lower()] * (2 if concept.text else 0)
        for concept in concepts
    ]
    vectors = embed_texts(extractor, [text for texts in prompts for text in texts])
    parts = np.split(vectors, np.cumsum([len(texts) for texts in prompts])[:-1])
    return unit_length(np.stack([part.mean(axis=0) for part in parts]))
