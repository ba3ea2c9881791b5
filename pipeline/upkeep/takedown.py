"""`takedown`: remove photos for good, from the store and from every local release.

The request is recorded first, and all else follows from the record. So builds respect it at once,
and any later takedown finishes one that was killed.
"""

import logging
import re
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, field

from aspects_db.db.downloads import (
    Outcome,
    Problem,
    StoredImage,
    forget_images,
    load_outcomes,
    save_outcomes,
)
from aspects_db.db.photos import Photo, photos_by_row, rows_taken_down
from aspects_db.db.releases import released_hashes
from aspects_db.db.takedowns import TakenDown, add_takedowns, load_takedowns, load_taken_down
from aspects_db.errors import AspectsDbError, BadInput
from aspects_db.pipeline.images import Failure, Pace, fetch_all, prepare_image
from aspects_db.pipeline.images.banned import BannedImages
from aspects_db.pipeline.images.fetch import address_of
from aspects_db.pipeline.release import storing
from aspects_db.pipeline.release.format import Record, read_release
from aspects_db.pipeline.release.revising import revise
from aspects_db.progress import Progress, silent
from aspects_db.workspace import Workspace

_log = logging.getLogger(__name__)
_PAGE = re.compile(r"https?://(?:www\.)?flickr\.com/photos/[^/]+/(\d+)(?:[/?#].*)?")
_NSID = re.compile(r"\d+@N\d+", re.IGNORECASE)


@dataclass
class Removal:
    photos: int = 0  # stored ones that the request names
    unknown: list[str] = field(default_factory=list)  # ids that name none
    images: int = 0  # deleted from the store
    revised: dict[str, Record] = field(default_factory=dict)  # by folder name


def take_down(
    workspace: Workspace,
    photos: Collection[str] = (),
    owners: Collection[str] = (),
    progress: Progress = silent,
) -> Removal:
    request = TakenDown(frozenset(map(_photo_id, photos)), frozenset(map(_owner_id, owners)))
    with workspace.database.write() as connection:
        add_takedowns(connection, "photo", request.photos)
        add_takedowns(connection, "owner", request.owners)
        named = photos_by_row(connection, rows_taken_down(connection, request)).values()
    unknown = request.photos - {one.photo_id for one in named}
    removal = Removal(len(named), sorted(unknown | (request.owners - {one.owner for one in named})))

    with storing.locked_releases(workspace):
        with workspace.database.write() as connection:
            taken = load_taken_down(connection)
            covered = photos_by_row(connection, rows_taken_down(connection, taken))
            held = load_outcomes(connection, list(covered))
            released = released_hashes(connection, taken)
            add_takedowns(connection, "sha256", (sha256 for sha256, _ in released))
            add_takedowns(connection, "phash", (phash for _, phash in released))
        _ban(workspace, held)
        problems = _purge(workspace, removal, progress)
        # This can be slow, so the pixels that we hold go first.
        if _ban_unseen(workspace, {r: p for r, p in covered.items() if r not in held}, progress):
            problems = _purge(workspace, removal, progress)
    if problems:
        advice = "All else is done. Mend or delete those releases, then repeat the takedown."
        raise AspectsDbError("\n".join([*problems, advice]))
    return removal


def _photo_id(text: str) -> str:
    page = _PAGE.fullmatch(text.strip())
    return page[1] if page else _plain_id(text, "a photo")


def _owner_id(text: str) -> str:
    nsid = _NSID.search(text) if "flickr.com/" in text else _NSID.fullmatch(text.strip())
    return nsid[0].upper() if nsid else _plain_id(text, "an owner")


def _plain_id(text: str, thing: str) -> str:
    if not text.strip() or not text.strip().isprintable() or re.search(r"flic\.?kr(\.com)?/", text):
        raise BadInput(f"{text!r} is not the id of {thing}. A release's manifest has both ids.")
    return text.strip()


def _ban(workspace: Workspace, outcomes: Mapping[int, Outcome]) -> None:
    images = [one for one in outcomes.values() if isinstance(one, StoredImage)]
    with workspace.database.write() as connection:
        add_takedowns(connection, "sha256", (image.sha256 for image in images))
        add_takedowns(connection, "phash", (image.phash for image in images))


def _ban_unseen(workspace: Workspace, photos: Mapping[int, Photo], progress: Progress) -> bool:
    """A picture can be recognised only by its hash, so fetch each once, and keep only that."""

    def describe(row: int, data: bytes) -> Outcome:
        prepared = prepare_image(data)
        return prepared if isinstance(prepared, Problem) else prepared[1]

    pace = Pace(workspace.spec.crawl.downloads_per_second, workspace.database)
    addresses = {row: address_of(photo) for row, photo in photos.items()}
    done = failed = 0
    with closing(fetch_all(addresses, pace, describe)) as batches:
        for batch in batches:
            settled = {row: one for row, one in batch.items() if not isinstance(one, Failure)}
            _ban(workspace, settled)
            with workspace.database.write() as connection:
                save_outcomes(connection, dict.fromkeys(settled, Problem.TAKEN_DOWN))
            done, failed = done + len(batch), failed + len(batch) - len(settled)
            progress("Hashing the photos, to know them again", done, len(photos))
    if failed:
        _log.warning(
            f"{failed:,} of the photos could not be fetched, so a copy under another id would not "
            "be recognised. Repeat the takedown to try again."
        )
    return done > failed


def _purge(workspace: Workspace, removal: Removal, progress: Progress) -> list[str]:
    """Delete every banned picture. Return a line for each release that could not be revised."""
    with workspace.database.read() as connection:
        taken, phashes = load_taken_down(connection), load_takedowns(connection, "phash")
        held = {r: i for r, i in load_outcomes(connection).items() if isinstance(i, StoredImage)}
    banned = BannedImages(phashes, workspace.spec.filters.duplicate_distance)
    hits = banned.among([image.phash for image in held.values()])
    doomed = {
        row: image.sha256 for (row, image), hit in zip(held.items(), hits, strict=True) if hit
    }
    for sha256 in set(doomed.values()):
        workspace.images.delete(sha256)
        removal.images += 1
    with workspace.database.write() as connection:
        save_outcomes(connection, dict.fromkeys(doomed, Problem.TAKEN_DOWN))
        forget_images(connection, list(doomed.values()))

    problems = []
    for path in storing.folders(workspace):
        try:
            release = read_release(path)
            manifest = release.manifest
            named = manifest["photo_id"].isin(taken.photos) | manifest["owner"].isin(taken.owners)
            gone = manifest.index[named | banned.among(manifest["phash"].tolist())].tolist()
            if not gone:
                continue
            record, kept = revise(release.record, manifest, dict.fromkeys(gone, "taken down"))
            storing.replace(workspace, release, record, kept, progress)
            removal.revised[path.name] = record
        except AspectsDbError as error:
            problems.append(str(error))
    return problems
