"""A workspace's photos and tags as a training set."""

import hashlib
import logging

import numpy as np

from aspects_db.db.downloads import StoredImage, load_outcomes
from aspects_db.db.photos import photos_by_row, scan_photos
from aspects_db.errors import BadInput
from aspects_db.pipeline.annotation.arrays import Array, blocks
from aspects_db.pipeline.annotation.inputs import TrainingSet, lasting_name
from aspects_db.pipeline.annotation.texts import Texts
from aspects_db.pipeline.features.stored import extract_stored
from aspects_db.pipeline.images.fetch import fetch_images
from aspects_db.pipeline.rules.licenses import Admission, admission
from aspects_db.progress import Progress
from aspects_db.workspace import Workspace

log = logging.getLogger(__name__)


def workspace_photos(
    workspace: Workspace, extractor: str, download: int, progress: Progress
) -> TrainingSet:
    """The usable photos whose pixels are at hand, and up to `download` more. No pair is needed."""
    extractor = lasting_name(extractor)
    seed = workspace.spec.release.seed
    with workspace.database.read() as connection:
        ranks = {
            row: hashlib.sha256(f"{seed} {source} {photo_id}".encode()).digest()[:8]
            for row, source, photo_id, _, license, tags in scan_photos(connection)
            if tags and admission(license, workspace.spec) != Admission.EXCLUDED
        }
        rows = sorted(ranks, key=ranks.__getitem__)
        fetched = load_outcomes(connection).keys()
        at_hand, remote = {}, 0
        for block in blocks(len(rows), 10_000):
            photos = photos_by_row(connection, rows[block])
            for row in rows[block]:
                is_remote = not (row in fetched or photos[row].file)
                remote += is_remote
                if not is_remote or remote <= download:
                    at_hand[row] = photos[row].tags
    if remote > download:
        left = f"{remote - download:,}"
        log.info("Leaving out %s photos that are not downloaded. --download N fetches N.", left)

    tags_by_image: dict[str, set[str]] = {}
    for row, outcome in fetch_images(workspace, list(at_hand), progress).items():
        if isinstance(outcome, StoredImage):
            tags_by_image.setdefault(outcome.sha256, set()).update(at_hand[row])
    if not tags_by_image:
        raise BadInput(
            f"{workspace.root} has no tagged photo with an image. Name a table to train on, "
            "import photos, or crawl and pass --download N."
        )
    checksums = list(tags_by_image)
    texts = (dict.fromkeys(sorted(tags), 1.0) for tags in tags_by_image.values())
    return TrainingSet(
        Texts.gather(texts, weighted=False),
        extractor,
        lambda kept: _features(workspace, extractor, [checksums[at] for at in kept], progress),
    )


def _features(
    workspace: Workspace, extractor: str, checksums: list[str], progress: Progress
) -> Array:
    parts, store = [], workspace.images
    for block in blocks(len(checksums), 1024):
        parts.append(extract_stored(extractor, store, checksums[block]))
        progress("Extracting features", block.stop, len(checksums))
    return np.concatenate(parts)
