"""`crawl` and `survey`."""

import click

from aspects_db.cli.context import open_workspace
from aspects_db.cli.terminal import progress_bars

_NAMED_TAGS = 8


@click.command()
@click.option(
    "--full", is_flag=True, help="Search all dates again, for photos tagged long after upload."
)
def crawl(full: bool) -> None:
    """Find photos on Flickr and store their records.

    A rerun resumes an unfinished crawl, or asks for what is new since the last one.
    """
    from aspects_db.pipeline.sources import flickr

    workspace = open_workspace()
    with progress_bars() as progress:
        report = flickr.crawl(workspace, full=full, progress=progress)
    click.echo(
        f"New photos: {report.new_photos:,}. Tags: {report.tags:,}. API calls: {report.calls:,}."
    )
    if report.capped:
        named, rest = report.capped[:_NAMED_TAGS], len(report.capped) - _NAMED_TAGS
        click.echo(
            f"At crawl.max_per_pair ({workspace.spec.crawl.max_per_pair:,}): {', '.join(named)}"
            f"{f' and {rest:,} more' if rest > 0 else ''}. Raise it to fetch more of them."
        )
    if report.overflows:
        tags = sorted({overflow.tag for overflow in report.overflows})
        click.echo(f"Over Flickr's cap on results, so possibly incomplete: {', '.join(tags)}.")
    click.echo("Next: `aspects-db status` shows which cells have enough photos.")


COMMANDS = [crawl]
