"""`init`."""

import shlex
from importlib import resources
from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--spec",
    metavar="FILE|paper|recommended",
    default="recommended",
    help="Your own spec, the paper's Table 2 as printed, or (the default) one grown from seeds.",
)
def init(folder: Path, spec: str) -> None:
    """Make a workspace."""
    from aspects_db.spec import read_spec_text
    from aspects_db.workspace import Workspace

    if spec in ("paper", "recommended"):
        text = resources.files("aspects_db.data").joinpath(f"{spec}.toml").read_text("utf-8")
    else:
        text = read_spec_text(Path(spec))
    Workspace.create(folder, text, spec)
    click.echo(
        f"Made the workspace {folder}. Its nouns and aspects are in {folder / 'aspects.toml'}.\n"
        f"Next: cd {shlex.quote(str(folder))}, then `aspects-db expand` to see the adjectives."
    )


COMMANDS = [init]
