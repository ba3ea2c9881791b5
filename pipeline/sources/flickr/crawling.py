"""The crawl stage: work through the plan's batches, keeping photos and progress together."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from aspects_db.db import crawl as state
from aspects_db.db.photos import save_photos
from aspects_db.pipeline.sources.flickr.batch import BatchSearch
from aspects_db.pipeline.sources.flickr.client import Client
from aspects_db.pipeline.sources.flickr.planner import cap_of, plan_crawl
from aspects_db.pipeline.sources.flickr.results import Results
from aspects_db.pipeline.sources.flickr.search import RESULT_LIMIT, Query
from aspects_db.pipeline.sources.flickr.walking import PhotoLeftOut, Reliability, Walker
from aspects_db.progress import Progress, silent
from aspects_db.workspace import Workspace
from aspects_db.workspace.lexicon import current_lexicon

log = logging.getLogger(__name__)

# Most pages are read once, so a photo that one has left out casts doubt on this many batches
# before and after its own.
_REACH_OF_DOUBT = 10


@dataclass(frozen=True)
class CrawlReport:
    tags: int
    calls: int  # of this run, retries included
    new_photos: int  # of this run
    capped: list[str]  # tags that have reached crawl.max_per_pair
    overflows: list[state.Overflow]  # where Flickr may hold photos that it would not show


def crawl(workspace: Workspace, *, full: bool = False, progress: Progress = silent) -> CrawlReport:
    """Store the records of photos tagged with the lexicon's pairs that earlier crawls lack.

    With `full`, search all dates again, for photos that were tagged long after their upload.
    """
    # Two at once would spend the same budget on the same searches.
    with Client(workspace) as client, workspace.lock("crawl"):
        tags = sorted({pair.tag for pair in current_lexicon(workspace).pairs()})
        plan = plan_crawl(workspace, tags, client.url, full=full)
        run = _Run(workspace, client, plan.started)
        run.finish(progress)
        with workspace.database.read() as connection:
            capped, overflows = state.outcomes(connection)
    for overflow in overflows:
        log.warning(_describe(overflow))
    return CrawlReport(
        len(tags), client.calls, run.new_photos, sorted({*plan.filled, *capped}), overflows
    )


class _Run:
    def __init__(self, workspace: Workspace, client: Client, started: int) -> None:
        self._workspace, self._client, self._started = workspace, client, started
        self._reliability = Reliability()
        self._taken_as_exact: list[int] = []
        self._warned = False
        self.new_photos = 0

    def finish(self, progress: Progress) -> None:
        database = self._workspace.database
        while True:
            with database.read() as connection:
                done, total = state.count_batches(connection)
                batch = state.next_batch(connection)
            tick = partial(progress, "Searching Flickr, by batches of tags", done, total)
            tick()
            if batch is None:
                return
            try:
                self._search(batch, tick)
            except PhotoLeftOut:
                self._doubt(batch)

    def _search(self, batch: state.Batch, tick: Callable[[], None]) -> None:
        database = self._workspace.database
        query = Query(batch.tags, batch.licenses, batch.since)
        results = Results(self._workspace, self._client, batch.id, query)
        walker = Walker(results, self._reliability, careful=batch.careful)
        search = BatchSearch(query, results, walker, cap_of(self._workspace.spec), self._started)
        for photos in search.steps():
            if photos:
                with database.write() as connection:
                    self.new_photos += save_photos(connection, photos)
            tick()
        if walker.left_out:
            self._doubt(batch)
        overflows = walker.confirmer.overflows
        with database.write() as connection:
            state.finish_batch(connection, batch, self._covered(), search.capped, overflows)
            if self._reliability.exact:
                self._taken_as_exact.append(batch.id)
            elif lucky := self._taken_as_exact[-_REACH_OF_DOUBT:]:
                # Inexact replies can add up by chance.
                state.doubt_batches(connection, min(lucky), max(lucky))
                self._taken_as_exact.clear()

    def _covered(self) -> int:
        """When the crawl began, by Flickr's clock if ours is far ahead of it.

        In whole hours, so that the batches of a crawl agree and can share queries next time.
        """
        return self._started - 3600 * max(round(self._client.clock_lead / 3600), 0)

    def _doubt(self, batch: state.Batch) -> None:
        if not self._warned:
            self._warned = True
            log.info(
                "A search left out a photo that another showed. While that goes on, each search "
                "is repeated until nothing new shows, which takes several times the calls."
            )
        with self._workspace.database.write() as connection:
            state.doubt_batches(connection, batch.id - _REACH_OF_DOUBT, batch.id + _REACH_OF_DOUBT)


def _describe(overflow: state.Overflow) -> str:
    moment = datetime.fromtimestamp(overflow.start, UTC)
    return (
        f'"{overflow.tag}" is over the cap of {RESULT_LIMIT:,} results that Flickr shows for a '
        f"search, even for licence {overflow.license} alone and the uploads around "
        f"{moment:%Y-%m-%d %H:%M} UTC. {overflow.found:,} of those photos were found; others may "
        "be missing. No narrower search exists."
    )
