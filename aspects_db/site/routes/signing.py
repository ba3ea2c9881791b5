"""Signing in: with a name on loopback, with a token anywhere else."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from aspects_db.site.context import Site, TheSite
from aspects_db.site.templating import render

router = APIRouter()

_COOKIE_SECONDS = 90 * 86400


@router.get("/sign-in")
def sign_in_page(site: TheSite, then: str = "/") -> Response:
    return _form(site, then, refused=False)


@router.post("/sign-in")
def sign_in(
    site: TheSite, credential: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "/"
) -> Response:
    if not site.identify(credential):
        return _form(site, then, refused=True)
    own_page = then.startswith("/") and then[1:2] not in ("/", "\\")
    response = RedirectResponse(then if own_page else "/", 303)
    response.set_cookie(
        site.cookie,
        quote(credential.strip(), safe=""),
        max_age=_COOKIE_SECONDS,
        httponly=True,
        secure=(site.access.public_url or "").startswith("https:"),
    )
    return response


@router.post("/sign-out")
def sign_out(site: TheSite) -> Response:
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(site.cookie)
    return response


def _form(site: Site, then: str, *, refused: bool) -> Response:
    known = [] if site.access.needs_token else site.monitor.current()[0].review.reviewers
    page = render("sign_in.html", visit=None, site=site, then=then, refused=refused, known=known)
    return HTMLResponse(page, 403 if refused else 200)
