"""The workspace that the command line names."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from aspects_db.workspace import Workspace


def open_workspace() -> "Workspace":
    from aspects_db.workspace import Workspace

    return Workspace.open(click.get_current_context().obj)
