"""The build stage: from an approved workspace to a release."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from aspects_db.db.downloads import Outcome
from aspects_db.db.photos import photos_by_row
from aspects_db.errors import AspectsDbError
from aspects_db.events import Kind
from aspects_db.pipeline.images import fetch_images
from aspects_db.pipeline.release import storing
from aspects_db.pipeline.release.contents import make_manifest, make_record
from aspects_db.pipeline.release.ledger import read_past, restore
from aspects_db.pipeline.release.succession import announce_new_line, is_up_to_date
from aspects_db.pipeline.review.approval import require_approval
from aspects_db.pipeline.rules.advice import why_no_release
from aspects_db.pipeline.rules.drawing import draw
from aspects_db.pipeline.rules.history import History
from aspects_db.pipeline.rules.pool import Integers
from aspects_db.pipeline.snapshot import as_fetched, take_snapshot
from aspects_db.progress import Progress, silent
from aspects_db.workspace import Workspace


@dataclass(frozen=True)
class Built:
    path: Path
    new: bool  # False where nothing had changed, and `path` is the last release
    photos_reached: int


def build(workspace: Workspace, name: str | None = None, progress: Progress = silent) -> Built:
    if name is not None:
        storing.check_name(name)
    with storing.locked_releases(workspace):
        # Read.
        past, line = read_past(workspace), storing.line_of(workspace.spec)
        past.require_whole()
        restore(workspace, past)
        snapshot = take_snapshot(workspace)
        approval = require_approval(snapshot)
        parent = past.last(line)
        if not (parent and name == parent.name):  # repeating the last build is no mistake
            storing.refuse_taken(workspace, name)

        # Apply the rules, which fetch the images that they reach.
        rows = snapshot.pool.photos["row"].to_numpy()
        outcomes: dict[int, Outcome] = {}

        def fetch(photos: Integers) -> pd.DataFrame:
            by_row = fetch_images(workspace, rows[photos].tolist(), progress)
            fetched = {photo: by_row[rows[photo]] for photo in photos.tolist()}
            outcomes.update(fetched)
            return as_fetched(fetched)

        accepted = snapshot.pairs_with(Kind.ACCEPT, Kind.ACCEPT_UNSEEN)
        drawn = draw(snapshot, accepted, History(snapshot.pool, past.ledger(line)), fetch, progress)
        if drawn.chosen.empty:
            raise AspectsDbError(why_no_release(snapshot, drawn))
        chosen = rows[drawn.chosen["photo"]].tolist()
        with workspace.database.read() as connection:
            photos = photos_by_row(connection, chosen)
        manifest = make_manifest(snapshot.pool, drawn, [photos[row] for row in chosen], outcomes)

        # Write.
        if parent and is_up_to_date(workspace, parent.name, manifest):
            return Built(workspace.releases_path / parent.name, False, len(drawn.reached))
        storing.refuse_taken(workspace, name)
        name = name or storing.next_name(workspace, past.releases)
        record = make_record(
            name, parent and parent.name, snapshot, approval, drawn, manifest, photos.values()
        )
        path = storing.add_release(workspace, record, manifest, progress)
        if not parent:
            announce_new_line(name, past)
        return Built(path, True, len(drawn.reached))
