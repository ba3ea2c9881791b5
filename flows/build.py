"""The build-aspects-db flow."""

from dataclasses import dataclass
from pathlib import Path

from prefect import flow

from aspects_db.flows import tasks
from aspects_db.pipeline.baselines.running import Results
from aspects_db.pipeline.funnel import Funnel
from aspects_db.pipeline.release.building import Built
from aspects_db.pipeline.review.approval import is_approved
from aspects_db.workspace import Workspace


@dataclass(frozen=True)
class Run:
    """How far a run came. One that stopped at the review gate has only its funnel."""

    funnel: Funnel
    built: Built | None = None
    results: Results | None = None


@flow(name="build-aspects-db", persist_result=False)
def build_aspects_db(workspace: str) -> Run:
    """Expand, crawl and filter; once the review is approved, build and train the baselines."""
    folder = Workspace.open(Path(workspace))
    tasks.expand(folder)
    tasks.crawl(folder)
    funnel = tasks.filter_pairs(folder)
    if not is_approved(folder):
        return Run(funnel)
    built = tasks.build(folder)
    return Run(funnel, built, tasks.baselines(folder, built.path))
