"""Images to learn from or to label, wherever they and their features come from."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from aspects_db.errors import BadInput
from aspects_db.pipeline.annotation.arrays import Array, blocks
from aspects_db.pipeline.annotation.files.features import FeatureFile
from aspects_db.pipeline.annotation.files.images import Listing, read_texts, read_truth
from aspects_db.pipeline.annotation.files.lines import some
from aspects_db.pipeline.annotation.texts import Texts
from aspects_db.pipeline.features import HISTOGRAM, extract_features
from aspects_db.pipeline.features.names import find_model
from aspects_db.progress import Progress

Features = str | FeatureFile
"""An extractor's name, or a ready-made file."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingSet:
    texts: Texts
    extractor: str | None
    features: Callable[[Array], Array]
    """Of some rows. They are asked for last, so that a mistake in the text costs no waiting."""


@dataclass(frozen=True)
class DevSet:
    listing: Listing
    truth: Array
    source: Features

    def features(self, dimensions: int, progress: Progress) -> Array:
        return features_of(self.listing, self.source, dimensions, progress)


def lasting_name(extractor: str) -> str:
    """Checked, and good from any folder, since a model's file keeps it."""
    return extractor if extractor == HISTOGRAM else find_model(extractor).source


def training_table(table: Path, source: Features, progress: Progress) -> TrainingSet:
    listing, texts = read_texts(table, progress)
    if isinstance(source, FeatureFile):
        return TrainingSet(
            texts, None, lambda rows: _keep(source.read_for(listing, progress), rows)
        )
    name, files = lasting_name(source), listing.files()
    return TrainingSet(
        texts, name, lambda rows: extract_features(name, [files[at] for at in rows], progress)
    )


def dev_table(table: Path, source: Features, concepts: Sequence[str]) -> DevSet:
    truth = read_truth(table)
    matrix = truth.matrix(concepts)
    if not matrix.any():
        raise BadInput(f"No image of {table} has any of the concepts {some(concepts, 5)}.")
    if others := truth.others(concepts):
        log.warning("Left out, as they are in %s but not listed: %s.", table, some(list(others)))
    if isinstance(source, str):
        truth.listing.files()
    return DevSet(truth.listing, matrix, source)


def features_of(listing: Listing, source: Features, dimensions: int, progress: Progress) -> Array:
    if isinstance(source, FeatureFile):
        features, origin = source.read_for(listing, progress), str(source.path)
    else:
        features, origin = extract_features(source, listing.files(), progress), source
    if features.shape[1] != dimensions:
        raise BadInput(
            f"{origin} has {features.shape[1]:,} dimensions, but the model was trained on "
            f"{dimensions:,}. Use the same kind of features for both."
        )
    return features


def _keep(features: Array, rows: Array) -> Array:
    """In place, since the campaign's features fill a gigabyte. The rows are in rising order."""
    for block in blocks(len(rows) if len(rows) < len(features) else 0, 4096):
        features[block] = features[rows[block]]
    return features[: len(rows)]
