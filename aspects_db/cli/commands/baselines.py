"""`baselines`."""

from pathlib import Path

import click

from aspects_db.cli.reports import print_scores
from aspects_db.cli.terminal import progress_bars


@click.command()
@click.argument("release", type=click.Path(path_type=Path))
@click.option(
    "--out",
    metavar="DIR",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for results.json.",
)
@click.option("--features", metavar="NAME", default="histogram", help="Default: histogram.")
def baselines(release: Path, out: Path, features: str) -> None:
    """Train and score the baselines on a release."""
    from aspects_db.pipeline.baselines.running import run_baselines

    with progress_bars() as progress:
        results = run_baselines(release, out, features, progress)
    print_scores(results)
    click.echo(f"\nThe scores are in {out / 'results.json'}")


COMMANDS = [baselines]
