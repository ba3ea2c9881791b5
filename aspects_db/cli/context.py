"""The workspace and the releases that the command line names."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    from aspects_db.workspace import Workspace

Command = TypeVar("Command", bound=Callable[..., None])


def open_workspace() -> "Workspace":
    from aspects_db.workspace import Workspace

    return Workspace.open(click.get_current_context().obj)


def use_settings() -> None:
    """Give the stages the workspace's .env and its cluster, until this command ends."""
    from aspects_db.flows.cluster import at_scale

    context = click.get_current_context()
    context.with_resource(at_scale(context.obj))


def release_argument(name: str = "release") -> Callable[[Command], Command]:
    """A release's folder, or just its name where it is in the workspace."""

    def find(context: click.Context, parameter: click.Parameter, path: Path) -> Path:
        stored = Path(context.obj, "releases", path)
        return stored if not path.exists() and stored.exists() else path

    return click.argument(name, type=click.Path(path_type=Path), callback=find)
