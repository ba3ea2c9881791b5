"""`sandbox`."""

import contextlib
import signal
import tempfile
import time
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aspects_db.cli.context import open_workspace

if TYPE_CHECKING:
    from aspects_db.thesaurus.lexicon import Lexicon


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
def sandbox(corpus: Path | None, port: int) -> None:
    """Run a local Flickr, to crawl without a key.

    It prints the settings that point a crawl at it, and serves until stopped.
    """
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
    with contextlib.suppress(KeyboardInterrupt):
        from aspects_db.sandbox import Sandbox, demo_population
        from aspects_db.sandbox.corpus import corpus_photos

        photos = corpus_photos(corpus) if corpus else demo_population(_lexicon()).photos
        kind = f"photos from {corpus}" if corpus else "generated photos"
        with Sandbox(photos, port=port) as server:
            click.echo("\n".join(f"{name}={value}" for name, value in server.environment.items()))
            click.echo(
                f"Serving {len(photos):,} {kind}. "
                "Put the three settings in a workspace's .env, then run `aspects-db crawl` there. "
                "Ctrl-C stops the sandbox.",
                err=True,
            )
            while True:
                time.sleep(1)  # a signal that another thread receives would not end a longer wait


def _lexicon() -> "Lexicon":
    """The workspace's, or that of `recommended` when there is none here and none was named."""
    from aspects_db.workspace import Workspace
    from aspects_db.workspace.folder import SPEC_FILE
    from aspects_db.workspace.lexicon import current_lexicon

    if click.get_current_context().obj != Path() or Path(SPEC_FILE).exists():
        return current_lexicon(open_workspace())
    spec = resources.files("aspects_db.data").joinpath("recommended.toml").read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder:
        return current_lexicon(Workspace.create(Path(folder), spec))


COMMANDS = [sandbox]
