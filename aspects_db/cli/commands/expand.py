"""`expand`."""

import shutil
import textwrap
from typing import TYPE_CHECKING

import click

from aspects_db.cli.context import open_workspace
from aspects_db.cli.terminal import print_json
from aspects_db.errors import AspectsDbError, BadInput

if TYPE_CHECKING:
    from aspects_db.thesaurus.lexicon import Lexicon


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the whole lexicon as JSON.")
@click.option(
    "--explain",
    "word",
    metavar="WORD",
    help="Say how a word was reached or why it was refused, and list its senses.",
)
def expand(as_json: bool, word: str | None) -> None:
    """Grow the seed adjectives into the lexicon, and show it."""
    from aspects_db.workspace.lexicon import current_lexicon

    if as_json and word is not None:
        raise click.UsageError("Give --json or --explain, not both.")
    if word is not None:
        _explain(word)
    elif as_json:
        print_json(current_lexicon(open_workspace()).model_dump(mode="json"))
    else:
        _print_lexicon(current_lexicon(open_workspace()))


def _explain(word: str) -> None:
    from aspects_db.thesaurus.explaining import explain, list_senses
    from aspects_db.workspace.lexicon import current_lexicon

    workspace = open_workspace()
    try:
        click.echo("\n".join(explain(current_lexicon(workspace), word)))
    except BadInput:
        # The senses are what it takes to mend clashing seeds or a wrong pin.
        click.echo("\n".join(list_senses(word)))
        raise
    if workspace.spec.thesaurus.rounds:
        try:
            click.echo("\n".join(["", *list_senses(word)]))
        except AspectsDbError as error:
            click.echo(f"Its senses cannot be listed. {error}", err=True)


def _print_lexicon(lexicon: "Lexicon") -> None:
    width = min(shutil.get_terminal_size().columns, 100)
    for name, sides in lexicon.aspects.items():
        click.secho(name, bold=True)
        for side, words in sides:
            label = f"  {side:<5} {len(words):>3}  "
            click.echo(
                textwrap.fill(
                    ", ".join(words),
                    width,
                    initial_indent=label,
                    subsequent_indent=" " * len(label),
                    break_on_hyphens=False,
                    break_long_words=False,
                )
            )
    if lexicon.warnings:
        click.secho("\nTags that WordNet lists with a meaning of their own", bold=True)
        for warning in lexicon.warnings:
            line = f'"{warning.adjective} {warning.noun}" reads as {warning.meaning}'
            click.echo(f"  {textwrap.shorten(line, max(width, 60) - 2, placeholder='...')}")
    if lexicon.shipped:
        click.echo("\nThis is the shipped lexicon of `recommended`.")
    click.echo(
        f"\n{len(lexicon.origins):,} adjectives and {len(lexicon.nouns):,} nouns make "
        f"{len(lexicon.pairs()):,} pairs, after {len(lexicon.excluded_pairs):,} are excluded.\n"
        "`aspects-db expand --explain WORD` says why a word is in or out; "
        "thesaurus.exclude drops one.\nNext: `aspects-db crawl` or `aspects-db import FILE`."
    )


COMMANDS = [expand]
