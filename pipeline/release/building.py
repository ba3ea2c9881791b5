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
from aspects_db.pipeline.rules.advice import near_misses
from aspects_db.pipeline.rules.drawing import Draw, draw
from aspects_db.pipeline.rules.funnel import trace_funnel
from aspects_db.pipeline.rules.history import History
from aspects_db.pipeline.snapshot import Snapshot, take_snapshot
from aspects_db.progress import Progress, silent
from aspects_db.workspace import Workspace


@dataclass(frozen=True)
class Built:
    path: Path
    new: bool  # False where nothing had changed, and `path` is the last release
    photos_reached: int
    solving_seconds: float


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
        drawn = _draw(workspace, snapshot, past.ledger(line), progress)
        rows = snapshot.pool.photos["row"].to_numpy()[drawn.chosen["photo"]].tolist()
        with workspace.database.read() as connection:
            photos = photos_by_row(connection, rows)
        manifest = make_manifest(snapshot.pool, drawn, [photos[row] for row in rows])
        effort = len(drawn.reached), drawn.solving_seconds

        # Write.
        if parent and is_up_to_date(workspace, parent.name, manifest):
            return Built(workspace.releases_path / parent.name, False, *effort)
        storing.refuse_taken(workspace, name)
        name = name or storing.next_name(workspace, past.releases)
        record = make_record(
            name, parent and parent.name, snapshot, approval, drawn, manifest, photos.values()
        )
        path = storing.add_release(workspace, record, manifest, progress)
        if not parent:
            announce_new_line(name, past)
        return Built(path, True, *effort)


def _draw(
    workspace: Workspace, snapshot: Snapshot, ledger: pd.DataFrame, progress: Progress
) -> Draw:
    rows = snapshot.pool.photos["row"].tolist()

    def fetch(photos: list[int]) -> dict[int, Outcome]:
        outcomes = fetch_images(workspace, [rows[photo] for photo in photos], progress)
        return {photo: outcomes[rows[photo]] for photo in photos}

    accepted = snapshot.pairs_with(Kind.ACCEPT, Kind.ACCEPT_UNSEEN)
    history = History(snapshot.pool, ledger)
    drawn = draw(snapshot.pool, snapshot.links, accepted, snapshot.spec, history, fetch)
    if drawn.chosen.empty:
        raise AspectsDbError(_why_empty(snapshot, drawn))
    return drawn


def _why_empty(snapshot: Snapshot, drawn: Draw) -> str:
    funnel = trace_funnel(snapshot, snapshot.ruled_out | drawn.unusable)
    lines = ["No release: no cell meets the thresholds."]
    if funnel.pending:
        lines.append(f"{len(funnel.pending):,} pairs were left out for want of a verdict.")
    if len(drawn.candidates):
        lines.append(
            "These pass the filters, but not once each cell is cut to its smaller side and no "
            "image is used twice. Lower filters.noun_min_images, filters.aspect_min or "
            "filters.polarity_min, or find more photos for the smaller sides:"
        )
        kept = [cell for cell in funnel.cells if not cell.rule]
        lines += [f"{c.noun}/{c.aspect} ({c.left:,} left, {c.right:,} right)" for c in kept[:10]]
    return "\n".join(lines + near_misses(funnel))
