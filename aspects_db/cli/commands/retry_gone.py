"""`retry-gone`."""

import click

from aspects_db.cli.context import open_workspace
from aspects_db.wording import counted


@click.command("retry-gone")
@click.option("--host", help="Only the photos at this host, as live.staticflickr.com.")
def retry_gone(host: str | None) -> None:
    """Have the photos marked gone asked for again."""
    from aspects_db.pipeline.images.retrying import forget_gone

    if count := forget_gone(open_workspace(), host):
        click.echo(
            f"No longer marked gone: {counted(count, 'photo')}. "
            "A review or `aspects-db build` asks for each again when it needs it."
        )
    else:
        click.echo("No download has found a photo gone.")


COMMANDS = [retry_gone]
