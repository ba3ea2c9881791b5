"""What every route is given: the site's state, and the reviewer who is asking."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from aspects_db.errors import AspectsDbError, BadInput
from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.review.tokens import holder_of
from aspects_db.pipeline.rules.verdicts import reviewer_name
from aspects_db.site.access import Access
from aspects_db.site.assigning import Assigner
from aspects_db.site.fetcher import Fetcher
from aspects_db.site.monitor import Monitor
from aspects_db.site.templating import render


class SignInNeeded(Exception):
    pass


@dataclass(frozen=True)
class Site:
    access: Access
    monitor: Monitor
    fetcher: Fetcher
    on_approval: Callable[[], None] | None
    assigner: Assigner = field(default_factory=Assigner)
    approving: threading.Lock = field(default_factory=threading.Lock)

    @property
    def key(self) -> str:
        """Tells workspaces apart in a browser, since cookies ignore ports and ports are reused."""
        return hashlib.sha256(bytes(self.monitor.root)).hexdigest()[:12]

    @property
    def cookie(self) -> str:
        return f"aspects-db-{'token' if self.access.needs_token else 'name'}-{self.key}"

    def identify(self, credential: str) -> str | None:
        """The reviewer with this token or, on loopback, this name."""
        try:
            if self.access.needs_token:
                return holder_of(self.monitor.root, credential)
            return reviewer_name(credential)
        except BadInput as error:
            if self.access.needs_token:  # no fault of the request, so the browser should keep it
                raise AspectsDbError(str(error)) from None
            return None


@dataclass(frozen=True)
class Visit:
    site: Site
    reviewer: str
    board: Board
    version: int

    def page(self, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        return HTMLResponse(render(template, visit=self, board=self.board, **values), status)


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


async def _reviewer(request: Request, site: Annotated[Site, Depends(_site)]) -> str:
    if not (name := site.identify(unquote(request.cookies.get(site.cookie, "")))):
        raise SignInNeeded
    return name


def visit_of(site: Site, name: str) -> Visit:
    board, version = site.monitor.current()
    return Visit(site, reviewer_name(name, board.review.reviewers), board, version)


def _visit(
    site: Annotated[Site, Depends(_site)], name: Annotated[str, Depends(_reviewer)]
) -> Visit:
    return visit_of(site, name)


TheSite = Annotated[Site, Depends(_site)]
SignedIn = Depends(_reviewer)
TheVisit = Annotated[Visit, Depends(_visit)]
