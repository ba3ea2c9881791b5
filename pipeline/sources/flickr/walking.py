"""Walking back through a query's upload dates while Flickr's replies add up exactly."""

from typing import NamedTuple, Protocol

from aspects_db.pipeline.sources.flickr.finds import Finds
from aspects_db.pipeline.sources.flickr.search import Page, Query, Request


class Step(NamedTuple):
    start: int  # every photo of the query from this date on has now been found
    page: Page  # the newest of them, with Flickr's estimate of the whole query


class Walker(Protocol):
    def step(self, query: Query) -> Step:
        """Find about a page of the query's newest photos."""


class Inexact(Exception):
    """Flickr's order, totals and page lengths disagree, so none of them proves anything."""


class QuickWalker:
    """One call a page. Each page is checked against its total, and that against the one before."""

    def __init__(self, finds: Finds) -> None:
        self._finds = finds
        self._totals_due: dict[Query, int] = {}

    def step(self, query: Query) -> Step:
        page = self._finds.fetch(Request(query))
        if not adds_up(page, query) or page.total != self._totals_due.get(query, page.total):
            raise Inexact
        if not page.full:
            return Step(query.start, page)
        # The page may end part-way through its last second, so that second is asked for again.
        dates = [photo.uploaded or 0 for photo in page.photos]
        oldest = dates[-1]
        if oldest == query.end:
            raise Inexact
        rest = query.between(query.start, oldest)
        self._totals_due[rest] = page.total - dates.index(oldest)
        return Step(oldest + 1, page)


def adds_up(page: Page, query: Query) -> bool:
    """Whether a first page, asked for newest first, is just what its total promises."""
    promised = min(page.total, page.per_page)
    if not len({photo.photo_id for photo in page.photos}) == len(page.photos) == promised:
        return False
    if not page.full:
        return page.pages <= 1
    dates = [photo.uploaded for photo in page.photos if photo.uploaded is not None]
    return (
        len(dates) == promised
        and dates == sorted(dates, reverse=True)
        and query.start <= dates[-1] <= dates[0] <= query.end
    )
