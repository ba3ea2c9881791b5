"""Bringing the images of some photos into a workspace."""

import logging
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import compress
from pathlib import Path

from aspects_db.db.downloads import Outcome, Problem, StoredImage, load_outcomes, save_outcomes
from aspects_db.db.photos import Photo, photos_by_row
from aspects_db.db.takedowns import load_takedowns, load_taken_down
from aspects_db.pipeline.images.banned import BannedImages
from aspects_db.pipeline.images.failures import (
    ADVICE,
    SKIP_SETTING,
    Failure,
    Unreachable,
    describe_failures,
)
from aspects_db.pipeline.images.pace import Pace
from aspects_db.pipeline.images.prepare import prepare_image
from aspects_db.pipeline.images.schedule import fetch_all
from aspects_db.progress import Progress, silent
from aspects_db.workspace import ImageStore, Workspace

logger = logging.getLogger(__name__)

_LABEL = "Fetching images"


def fetch_images(
    workspace: Workspace, rows: Sequence[int], progress: Progress = silent
) -> dict[int, Outcome]:
    """The lasting outcome of each photo, in the order asked, fetching only those that lack one.

    Raises Unreachable, after saving all the rest, if a failure that may pass outlasts the retries.
    """
    database, store = workspace.database, workspace.images
    rows = list(dict.fromkeys(map(int, rows)))
    with database.read() as connection:
        outcomes = {
            row: outcome
            for row, outcome in load_outcomes(connection, rows).items()
            if isinstance(outcome, Problem) or store.has(outcome.sha256)
        }
        photos = photos_by_row(connection, [row for row in rows if row not in outcomes])
        taken, phashes = load_taken_down(connection), load_takedowns(connection, "phash")
    banned = BannedImages(phashes, workspace.spec.filters.duplicate_distance)
    hashes = {row: one.phash for row, one in outcomes.items() if isinstance(one, StoredImage)}
    refused = [row for row, photo in photos.items() if taken.covers(photo.photo_id, photo.owner)]
    refused += compress(hashes, banned.among(list(hashes.values())))
    outcomes |= dict.fromkeys(refused, Problem.TAKEN_DOWN)
    failures: dict[int, Failure] = {}
    if missing := [row for row in rows if row not in outcomes]:
        held = len(outcomes)
        progress(_LABEL, 0, len(missing))
        pace = Pace(workspace.spec.crawl.downloads_per_second, database)
        addresses = {row: address_of(photos[row]) for row in missing}
        with closing(fetch_all(addresses, pace, partial(_keep, store, banned))) as batches:
            for batch in batches:
                failures |= {row: one for row, one in batch.items() if isinstance(one, Failure)}
                settled = {row: one for row, one in batch.items() if not isinstance(one, Failure)}
                if settled:
                    with database.write() as connection:
                        save_outcomes(connection, settled)
                    outcomes |= settled
                progress(_LABEL, len(outcomes) - held + len(failures), len(missing))
    if failures:
        report = describe_failures(failures, photos)
        if workspace.setting(SKIP_SETTING) != "1":
            raise Unreachable(f"{report}\n{ADVICE}", outcomes, failures)
        logger.warning("%s\nGoing on without them, as %s is set.", report, SKIP_SETTING)
        outcomes |= dict.fromkeys(failures, Problem.GONE)  # unsaved, so a later run tries again
    return {row: outcomes[row] for row in rows}


def address_of(photo: Photo) -> str | Path:
    return Path(photo.file) if photo.file else photo.image_url or ""


def _keep(store: ImageStore, banned: BannedImages, row: int, data: bytes) -> Outcome:
    """The file is stored before its outcome is, so a kill leaves no outcome without a file."""
    prepared = prepare_image(data)
    if isinstance(prepared, Problem):
        return prepared
    jpeg, image = prepared
    if image.phash in banned:
        return Problem.TAKEN_DOWN
    store.put(image.sha256, jpeg)
    return image
