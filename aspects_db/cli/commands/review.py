"""`review` and `approve`."""

from pathlib import Path

import click

from aspects_db.cli.context import open_workspace

_reviewer = click.option(
    "--reviewer", metavar="NAME", required=True, help="Your name, for the log."
)
_file = click.argument("file", type=click.Path(dir_okay=False, path_type=Path))


@click.group()
def review() -> None:
    """Accept or reject the pairs that pass the filters."""


@review.command()
@_file
def export(file: Path) -> None:
    """Write the queue as CSV, with a verdict column to fill in."""
    from aspects_db.pipeline.review.sheet import export_queue

    pending = export_queue(open_workspace(), file)
    click.echo(f"Wrote {pending:,} pending pairs to {file}.")
    if pending:
        click.echo(
            "For each: do its photos show the aspect, and is the noun visible? Write accept or "
            "reject under verdict, then run `aspects-db review import FILE --reviewer NAME`."
        )


@review.command("import")
@_file
@_reviewer
def import_(file: Path, reviewer: str) -> None:
    """Take verdicts from a table of adjective, noun and verdict."""
    from aspects_db.pipeline.funnel import trace_funnel
    from aspects_db.pipeline.review.sheet import import_verdicts
    from aspects_db.pipeline.snapshot import take_snapshot

    workspace = open_workspace()
    kinds = [event.kind for event in import_verdicts(workspace, file, reviewer)]
    pending = len(trace_funnel(take_snapshot(workspace)).pending)
    click.echo(
        f"New verdicts: {sum(kind == 'accept' for kind in kinds):,} accept, "
        f"{sum(kind == 'reject' for kind in kinds):,} reject. Pairs still pending: {pending:,}."
    )


@click.command()
@_reviewer
@click.option("--accept-pending", is_flag=True, help="Accept the pending pairs unseen.")
@click.option("--skip-pending", is_flag=True, help="Leave the pending pairs out.")
def approve(reviewer: str, accept_pending: bool, skip_pending: bool) -> None:
    """Give the go-ahead for releases."""
    from aspects_db.pipeline.review import approval

    if accept_pending and skip_pending:
        raise click.UsageError("Give --accept-pending or --skip-pending, not both.")
    pending: approval.Pending | None = (
        "accept" if accept_pending else "skip" if skip_pending else None
    )
    funnel = approval.approve(open_workspace(), reviewer, pending)
    if funnel.pending:
        fate = "accepted unseen" if accept_pending else "left out"
        click.echo(f"Pending pairs {fate}: {len(funnel.pending):,}.")
    click.echo("Approved. Next: `aspects-db build`.")


COMMANDS = [review, approve]
