"""The command line. A command parses its arguments, calls one function and prints.

Command modules import the stages inside their commands, which keeps `--help` quick.
"""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

import click

from aspects_db.cli import commands
from aspects_db.cli.terminal import show_notices
from aspects_db.errors import AspectsDbError
from aspects_db.version import __version__


class _Program(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except AspectsDbError as error:
            click.echo(str(error), err=True)
            context.exit(error.exit_status)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            click.echo(f"{place}{error.strerror or error}", err=True)
            context.exit(1)


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-w",
    "--workspace",
    type=click.Path(path_type=Path),
    default=".",
    help="The workspace folder. Default: the current one.",
)
@click.version_option(__version__, prog_name="aspects-db")
@click.pass_context
def main(context: click.Context, workspace: Path) -> None:
    """Build balanced image datasets of subjective attributes.

    \b
    To try it:    aspects-db demo
    The real way: init, expand, crawl or import, status, review, approve, build

    Exit status: 0 done, 1 failed, 2 bad input, 3 waiting for reviewers.
    """
    context.obj = workspace
    show_notices()


for _module in pkgutil.iter_modules(commands.__path__):
    for _command in importlib.import_module(f"{commands.__name__}.{_module.name}").COMMANDS:
        main.add_command(_command)
