"""`gc` and `db copy`."""

from pathlib import Path

import click

from aspects_db.cli.context import open_workspace
from aspects_db.cli.terminal import format_bytes, progress_bars
from aspects_db.errors import BadInput


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
def gc(dry_run: bool) -> None:
    """Remove stored images that no release or review needs."""
    from aspects_db.pipeline.upkeep.disk import collect_garbage

    with progress_bars() as progress:
        done = collect_garbage(open_workspace(), dry_run=dry_run, progress=progress)
    click.echo(
        f"{'Would remove' if dry_run else 'Removed'} {done.images:,} images "
        f"({format_bytes(done.bytes)}). Releases and the review need the other {done.kept:,}."
    )


@click.group()
def db() -> None:
    """Move the database between SQLite and PostgreSQL."""


@db.command()
@click.argument("target")
@click.option("--from", "source", metavar="SOURCE", help="Default: the workspace's database.")
def copy(target: str, source: str | None) -> None:
    """Copy the database into an empty one: a postgresql:// URL, or a SQLite file."""
    from aspects_db.db.copying import copy_database
    from aspects_db.db.database import Database

    def place(text: str) -> Path | str:
        return text if "://" in text or "@" in text else Path(text).resolve()

    if source and isinstance(file := place(source), Path) and not file.is_file():
        raise BadInput(f"There is no database at {file}.")
    origin = Database(place(source)) if source else open_workspace().database
    destination = Database(place(target))
    with progress_bars() as progress:
        rows = copy_database(origin, destination, progress)
    click.echo(
        f"Copied {rows:,} rows from {origin.name}, which is unchanged, to {destination.name}."
    )
    click.echo(
        "To use the copy, make it the workspace's aspects.db and unset ASPECTS_DB_DATABASE_URL."
        if destination.file
        else "To use the copy, set ASPECTS_DB_DATABASE_URL to its URL in the workspace's .env."
    )


COMMANDS = [gc, db]
