"""Images and texts as vectors. Importing this package does not import torch."""

from aspects_db.pipeline.features.cache import Features
from aspects_db.pipeline.features.extraction import embed_texts, extract_features
from aspects_db.pipeline.features.names import HISTOGRAM, check_features, has_text_side

__all__ = [
    "HISTOGRAM",
    "Features",
    "check_features",
    "embed_texts",
    "extract_features",
    "has_text_side",
]
