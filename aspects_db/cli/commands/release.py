"""`build` and `verify`."""

from pathlib import Path

import click

from aspects_db.cli.context import open_workspace
from aspects_db.cli.reports import print_release, print_whereabouts
from aspects_db.cli.terminal import progress_bars
from aspects_db.errors import AspectsDbError

_PROBLEMS_SHOWN = 50


@click.command()
@click.option("--name", help="The release's folder in releases/. Default: v1, v2 and so on.")
def build(name: str | None) -> None:
    """Download what is needed, and write a balanced release."""
    from aspects_db.pipeline.release import building

    with progress_bars() as progress:
        built = building.build(open_workspace(), name, progress)
    if built.new:
        print_release(built)
        click.echo()
    print_whereabouts(built)


@click.command()
@click.argument("release", type=click.Path(path_type=Path))
def verify(release: Path) -> None:
    """Check a release against its rules and checksums."""
    from aspects_db.pipeline.release import verifying
    from aspects_db.pipeline.release.format import read_release

    folder = read_release(release)
    with progress_bars() as progress:
        problems = verifying.verify(folder, progress)
    if problems:
        click.echo("\n".join(problems[:_PROBLEMS_SHOWN]))
        raise AspectsDbError(f"{release} does not verify. Problems found: {len(problems):,}.")
    counts = folder.record.counts
    click.echo(f"{release} verifies: {counts.images:,} images in {len(counts.cells)} cells.")


COMMANDS = [build, verify]
