"""`run` and `demo`: the whole job, through the Prefect flow."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aspects_db.cli.context import open_workspace
from aspects_db.cli.reports import print_funnel, print_release, print_scores, print_whereabouts
from aspects_db.cli.terminal import progress_bars
from aspects_db.errors import AnswersNeeded, ReviewNeeded
from aspects_db.flows.runs import BuildRun
from aspects_db.settings import without_secrets

if TYPE_CHECKING:
    from aspects_db.flows.build import Run
    from aspects_db.workspace import Workspace


@click.command()
def run() -> None:
    """Run the whole job. It stops where it needs an approval or answers."""
    from aspects_db.flows.server import prefect_server

    workspace = open_workspace()
    with prefect_server(workspace):
        _report(workspace, _run_flow(workspace))


@click.command()
@click.argument(
    "folder", metavar="[DIR]", default="aspects-db-demo", type=click.Path(path_type=Path)
)
@click.option("--review", is_flag=True, help="Do the review yourself, on the review site.")
def demo(folder: Path, review: bool) -> None:
    """Run the whole job on generated images from a local stand-in for Flickr."""
    from aspects_db.flows.server import prefect_server
    from aspects_db.sandbox.demo_run import answer_review, demo_workspace, serve_demo

    workspace = demo_workspace(folder)
    click.echo(f"The demo's workspace is {folder}. Its photos are generated, not from Flickr.")
    with serve_demo(workspace) as population, prefect_server(workspace):
        outcome = _run_flow(workspace)
        if outcome.built and review:
            click.echo("This demo's review is already approved. Name a new folder to do it again.")
        if not outcome.built:
            pairs = len(outcome.funnel.pending)
            click.echo(f"The flow stopped at the review gate, with {pairs} pairs to review.")
            if review:
                outcome = _review_and_run(workspace)
            else:
                script = answer_review(workspace, population)
                click.echo(f"No person reviews the demo: its verdicts are scripted, in {script}\n")
                outcome = _run_flow(workspace, crawl=False)
    _report(workspace, outcome)


def _review_and_run(workspace: "Workspace") -> "Run":
    from aspects_db.pipeline.review.approval import is_approved
    from aspects_db.site import serve_site

    runs = [BuildRun("demo", "waiting", time.time())]
    with serve_site(workspace.root, port=0, runs=runs) as site:
        click.echo(
            f"\nReview them at {site}\n"
            "Each sheet says how to read the generated pictures.\n"
            "The demo goes on when you approve, which you may do at any point."
        )
        try:
            while not is_approved(workspace):
                time.sleep(0.5)
        except KeyboardInterrupt:
            raise ReviewNeeded("\nYour verdicts are kept. The same command goes on.") from None
        runs[0] = BuildRun("demo", "running", time.time())
        outcome = _run_flow(workspace, crawl=False)
        runs[0] = BuildRun("demo", "done", time.time())
        time.sleep(2)  # for an open page to hear of it
    return outcome


def _run_flow(workspace: "Workspace", *, crawl: bool = True) -> "Run":
    from aspects_db.flows import tasks
    from aspects_db.flows.build import build_aspects_db

    with progress_bars() as progress:
        tasks.progress.set(progress)
        return build_aspects_db(str(workspace.root), crawl=crawl)


def _report(workspace: "Workspace", outcome: "Run") -> None:
    from aspects_db.pipeline.review.approval import next_step
    from aspects_db.pipeline.rules.advice import why_unanswered

    if needed := outcome.answers_needed:
        why = why_unanswered(needed, workspace.spec)
        raise AnswersNeeded(f"{why} `aspects-db run` then goes on.", needed)
    if not (outcome.built and outcome.results):
        print_funnel(outcome.funnel)
        raise ReviewNeeded(
            f"\nWaiting for review. {next_step(outcome.funnel)} `aspects-db run` then goes on."
        )
    print_release(outcome.built)
    click.echo()
    print_scores(outcome.results)
    click.echo()
    for place in outcome.exports:
        click.echo(f"An export is in {without_secrets(str(place))}")
    print_whereabouts(outcome.built)


COMMANDS = [run, demo]
