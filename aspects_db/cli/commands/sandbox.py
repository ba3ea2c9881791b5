"""`sandbox`."""

import contextlib
import signal
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aspects_db.cli.context import open_workspace
from aspects_db.data import shipped_spec

if TYPE_CHECKING:
    from aspects_db.sandbox.population import Population


@click.command()
@click.option(
    "--corpus",
    metavar="TABLE",
    type=click.Path(path_type=Path),
    help="Serve this table's own photos instead of generated ones.",
)
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=0,
    help="The port on 127.0.0.1. Default: any free one.",
)
@click.option(
    "--source",
    type=click.Choice(["flickr", "commons"], case_sensitive=False),
    help="Whose habits the generated photos follow. Default: that of the workspace, or Flickr.",
)
@click.option(
    "--small",
    is_flag=True,
    help="Generate 400 photos, some wrongly tagged, each with an arrow to the side that it shows.",
)
def sandbox(corpus: Path | None, port: int, source: str | None, small: bool) -> None:
    """Run a local Flickr and Wikimedia Commons, to try a crawl on.

    It prints the settings that point a crawl at it, and serves until stopped.
    """
    if corpus and small:
        raise click.UsageError("--small is for generated photos, not for --corpus.")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
    with contextlib.suppress(KeyboardInterrupt):
        from aspects_db.sandbox import Sandbox
        from aspects_db.sandbox.corpus import corpus_photos
        from aspects_db.sandbox.demo_photos import few_of

        if corpus:
            photos = corpus_photos(corpus)
        else:
            photos = (few_of(_population(source)) if small else _population(source)).photos
        kind = f"photos from {corpus}" if corpus else "generated photos"
        with Sandbox(photos, port=port) as server:
            click.echo("\n".join(f"{name}={value}" for name, value in server.environment.items()))
            click.echo(
                f"Serving {len(photos):,} {kind}. "
                "Put these settings in a workspace's .env, then run `aspects-db crawl` there. "
                "Ctrl-C stops the sandbox.",
                err=True,
            )
            while True:
                time.sleep(1)  # a signal that another thread receives would not end a longer wait


def _population(source: str | None) -> "Population":
    """For the workspace, or for a shipped spec when there is none here and none was named."""
    from aspects_db.sandbox.demo_photos import population_for
    from aspects_db.workspace import Workspace
    from aspects_db.workspace.folder import SPEC_FILE

    if click.get_current_context().obj != Path() or Path(SPEC_FILE).exists():
        return population_for(open_workspace(), source)
    spec = shipped_spec("commons" if source == "commons" else "recommended")
    with tempfile.TemporaryDirectory() as folder:
        return population_for(Workspace.create(Path(folder), spec))


COMMANDS = [sandbox]
