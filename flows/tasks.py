"""The stages as Prefect tasks. Each does only what is left, so a rerun is cheap."""

import logging
from contextvars import ContextVar
from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from aspects_db.db.photos import count_photos
from aspects_db.pipeline.baselines.running import Results, run_baselines
from aspects_db.pipeline.expansion import current_lexicon
from aspects_db.pipeline.funnel import Funnel, trace_funnel
from aspects_db.pipeline.release import building
from aspects_db.pipeline.snapshot import take_snapshot
from aspects_db.pipeline.sources import flickr
from aspects_db.progress import Progress, silent
from aspects_db.workspace import Workspace

_log = logging.getLogger(__name__)

progress: ContextVar[Progress] = ContextVar("progress", default=silent)
"""Where the tasks report. It is no parameter, because Prefect stores a flow's parameters."""


@task(cache_policy=NO_CACHE)
def expand(workspace: Workspace) -> None:
    current_lexicon(workspace)


@task(cache_policy=NO_CACHE)
def crawl(workspace: Workspace) -> None:
    with workspace.database.read() as connection:
        has_photos = count_photos(connection) > 0
    if has_photos and not workspace.setting("FLICKR_API_KEY"):
        _log.info("There is no FLICKR_API_KEY, so this run uses the photos already stored.")
    else:
        flickr.crawl(workspace, progress=progress.get())


@task(name="filter", cache_policy=NO_CACHE)
def filter_pairs(workspace: Workspace) -> Funnel:
    return trace_funnel(take_snapshot(workspace))


@task(cache_policy=NO_CACHE)
def build(workspace: Workspace) -> building.Built:
    return building.build(workspace, progress=progress.get())


@task(cache_policy=NO_CACHE)
def baselines(workspace: Workspace, release: Path) -> Results:
    out = workspace.root / "baselines" / release.name
    return run_baselines(release, out, progress=progress.get())
