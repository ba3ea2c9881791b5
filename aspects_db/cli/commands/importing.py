"""`import`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aspects_db.cli.context import open_workspace, use_settings
from aspects_db.cli.terminal import progress_bars
from aspects_db.wording import counted

if TYPE_CHECKING:
    from aspects_db.pipeline.sources.import_report import ImportReport


def _parse_columns(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for text in given:
        name, _equals, heading = (part.strip() for part in text.partition("="))
        if not heading:
            raise click.BadParameter(f"{text!r} is not NAME=HEADING, as in id=photo_no.")
        if columns.setdefault(name.lower(), heading) != heading:
            raise click.BadParameter(f"{name} is given twice.")
    return columns


@click.command("import")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["table", "yfcc"], case_sensitive=False),
    default="table",
    help="A table (the default: CSV, TSV, xlsx, Parquet or JSON Lines), or YFCC100M's metadata.",
)
@click.option(
    "--column",
    "columns",
    metavar="NAME=HEADING",
    multiple=True,
    callback=_parse_columns,
    help="What the table calls one of the columns, as in id=photo_no. May be repeated.",
)
@click.option("--space-separated", is_flag=True, help='Spaces separate the tags: "olddog park".')
@click.option(
    "--text-column", metavar="HEADING", help='Find "adjective noun" in the text of this column.'
)
@click.option("--encoding", metavar="NAME", help="The text's encoding, as utf-8 or cp1251.")
@click.option(
    "--quotes/--no-quotes",
    default=None,
    help="Whether quotes enclose a value, for a table that can be read both ways.",
)
@click.option(
    "--source",
    metavar="NAME",
    help='Whose ids these are. Default: "table". With "flickr" they join crawled photos.',
)
@click.option(
    "--images",
    type=click.Choice(["flickr", "mirror"], case_sensitive=False),
    help="Where YFCC100M's images will come from: Flickr (the default) or Multimedia Commons.",
)
@click.option(
    "--replace",
    is_flag=True,
    help="Overwrite the tags and fields of photos that are already there, instead of merging.",
)
def import_(
    files: tuple[Path, ...],
    kind: str,
    columns: dict[str, str],
    space_separated: bool,
    text_column: str | None,
    encoding: str | None,
    quotes: bool | None,
    source: str | None,
    images: str | None,
    replace: bool,
) -> None:
    """Take photos from a table, or from YFCC100M.

    A table has the columns id, tags (comma-separated), and file (relative to the table) or url.
    It may have owner, owner_name, license, title, uploaded and page_url. With --replace, it needs
    only id and the columns to correct.
    """
    if kind == "table" and images:
        raise click.UsageError("--images is for --format yfcc.")
    if kind == "yfcc" and (columns or space_separated or text_column or source):
        raise click.UsageError(
            "--column, --space-separated, --text-column and --source are for tables."
        )
    if kind == "yfcc" and (encoding or quotes is not None):
        raise click.UsageError("--encoding, --quotes and --no-quotes are for tables.")
    from aspects_db.pipeline.sources.importing import import_files, import_table, import_yfcc
    from aspects_db.pipeline.sources.table import SOURCE, TableLayout

    workspace = open_workspace()
    use_settings()
    if kind == "yfcc":
        read = partial(import_yfcc, mirror=images == "mirror")
    else:
        layout = TableLayout(columns, space_separated, text_column, encoding, quotes)
        read = partial(import_table, source=source or SOURCE, layout=layout)
    with progress_bars() as progress:
        reports = dict(import_files(workspace, files, read, progress, overwrite=replace))
    for file in dict.fromkeys(files):
        if len(files) > 1:
            click.secho(file, bold=True)
        _print(reports[file], kind)
    if kind == "yfcc":
        click.echo("Only photos with a pair are kept, so import again after adding to the spec.")
    if any(report.rows_with_pair or report.updated for report in reports.values()):
        click.echo("Next: `aspects-db status` to see which cells survive.")


def _print(report: "ImportReport", kind: str) -> None:
    videos = f", {counted(report.videos, 'video')}" if kind == "yfcc" else ""
    untagged = report.rows_without_tags
    kept = f", {untagged:,} with no tags column" if untagged else ""
    click.echo(
        f"Read {counted(report.rows, 'row')}: {report.rows_with_pair:,} with a pair, "
        f"{report.without_pair.count:,} without{kept}{videos}, {report.bad_rows:,} bad.\n"
        f"Photos: {report.new:,} new, {report.updated:,} updated, {report.unchanged:,} unchanged."
        + (f" Kept out by a takedown: {report.taken_down:,}." if report.taken_down else "")
        + (f"\nEncoding: {report.encoding}." if report.encoding else "")
    )
    if report.images_dropped:
        images = counted(report.images_dropped, "stored image")
        click.echo(f"Dropped {images}, to be fetched again from the corrected file or url.")


COMMANDS = [import_]
