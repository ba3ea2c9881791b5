"""`takedown` and `recheck`."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import click

from aspects_db.cli.context import open_workspace
from aspects_db.cli.terminal import progress_bars

if TYPE_CHECKING:
    from aspects_db.workspace import Workspace


@click.command()
@click.option("--photo", "photos", metavar="ID", multiple=True, help="A photo's id or Flickr page.")
@click.option("--owner", "owners", metavar="ID", multiple=True, help="An owner, as 12345678@N00.")
def takedown(photos: tuple[str, ...], owners: tuple[str, ...]) -> None:
    """Remove photos for good, from the store and from local releases."""
    if not (photos or owners):
        raise click.UsageError("Give --photo ID or --owner ID. Each may be repeated.")
    _take_down(open_workspace(), photos, owners)


def _take_down(workspace: "Workspace", photos: Collection[str], owners: Collection[str]) -> None:
    from aspects_db.pipeline.upkeep.takedown import take_down

    with progress_bars() as progress:
        removal = take_down(workspace, photos, owners, progress)
    click.echo(f"Photos taken down: {removal.photos:,}. Images deleted: {removal.images:,}.")
    if removal.unknown:
        click.echo(
            f"No stored photo matches {', '.join(removal.unknown)}. Check the spelling; "
            "it is kept out of later crawls and imports all the same."
        )
    for name, record in removal.revised.items():
        counts = record.counts
        size = f"{counts.images:,} images in {len(counts.cells)} cells"
        empty = "no cell that still meets the thresholds. `aspects-db build` makes a new release"
        click.echo(
            f"{name} is now at revision {record.revision}, with {size if counts.cells else empty}."
        )
    if removal.revised:
        click.echo("Export these again, and replace any copy outside the workspace.")


@click.command()
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(1, 10**12),
    help="Photos to check, at a call each. Default: crawl.calls_per_hour.",
)
@click.option("--released", is_flag=True, help="Check only photos that have been in a release.")
@click.option("--take-down", is_flag=True, help="Also take down released photos that have gone.")
def recheck(limit: int | None, released: bool, take_down: bool) -> None:
    """Ask Flickr which photos were deleted, made private or relicensed."""
    from aspects_db.pipeline.upkeep.recheck import recheck

    workspace = open_workspace()
    with progress_bars() as progress:
        report = recheck(workspace, limit=limit, released=released, progress=progress)
    click.echo("\n".join(report.lines()))
    held = {photo for photos in report.releases.values() for photo in photos}
    if take_down and (gone := held.intersection(report.gone)):
        _take_down(workspace, gone, ())


COMMANDS = [takedown, recheck]
