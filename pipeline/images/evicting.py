"""Removing the pictures that were taken down from a workspace's store."""

from aspects_db.db.downloads import (
    Problem,
    StoredImage,
    forget_images,
    load_outcomes,
    save_outcomes,
)
from aspects_db.db.takedowns import add_images, load_takedowns
from aspects_db.pipeline.images.banned import BannedImages
from aspects_db.workspace import Workspace


def evict_banned(workspace: Workspace) -> set[str]:
    """Delete each such image that the database knows, and return their checksums."""
    with workspace.database.read() as connection:
        phashes = load_takedowns(connection, "phash")
        held = {r: i for r, i in load_outcomes(connection).items() if isinstance(i, StoredImage)}
    banned = BannedImages(phashes, workspace.spec.filters.duplicate_distance)
    hits = banned.among([image.phash for image in held.values()])
    doomed = {row: image for (row, image), hit in zip(held.items(), hits, strict=True) if hit}
    checksums, store = {image.sha256 for image in doomed.values()}, workspace.images
    for sha256 in checksums:
        store.delete(sha256)
    with workspace.database.write() as connection:
        add_images(connection, ((image.sha256, image.bytes) for image in doomed.values()))
        save_outcomes(connection, dict.fromkeys(doomed, Problem.TAKEN_DOWN))
        forget_images(connection, list(checksums))
    return checksums
