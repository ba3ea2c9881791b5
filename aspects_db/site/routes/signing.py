"""Signing in: with a name on loopback, with a token anywhere else."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from aspects_db.errors import BadInput
from aspects_db.pipeline.review.tokens import hash_secret, holder_of
from aspects_db.pipeline.rules.verdicts import reviewer_name, same_name
from aspects_db.site.context import Site, TheSite
from aspects_db.site.templating import render

router = APIRouter()


@router.get("/sign-in")
def sign_in_page(site: TheSite, then: str = "/") -> Response:
    return _form(site, then, refused=False)


@router.post("/sign-in")
def sign_in(
    request: Request,
    site: TheSite,
    credential: Annotated[str, Form()] = "",
    then: Annotated[str, Form()] = "/",
) -> Response:
    if not (name := _identify(site, credential)):
        return _form(site, then, refused=True)
    earlier = site.signed_in(request)
    proofs = {one: proof for one, proof in earlier.items() if not same_name(one, name)}
    proofs[name] = hash_secret(credential.strip()) if site.access.needs_token else None
    site.sessions.start(request, proofs)
    own_page = then.startswith("/") and then[1:2] not in ("/", "\\")
    response = RedirectResponse(then if own_page else "/", 303)
    # An earlier version kept the token itself in this cookie.
    if (cookie := f"aspects-db-token-{site.key}") in request.cookies:
        response.delete_cookie(cookie)
    return response


@router.post("/sign-out")
def sign_out(request: Request, site: TheSite) -> Response:
    site.sessions.end(request)
    return RedirectResponse("/sign-in", 303)


def _identify(site: Site, credential: str) -> str | None:
    """The reviewer with this token or, on loopback, this name."""
    if site.access.needs_token:
        return holder_of(site.monitor.root, credential)
    try:
        return reviewer_name(credential)
    except BadInput:
        return None


def _form(site: Site, then: str, *, refused: bool) -> Response:
    known = [] if site.access.needs_token else site.monitor.current()[0].review.reviewers
    page = render("sign_in.html", visit=None, site=site, then=then, refused=refused, known=known)
    return HTMLResponse(page, 403 if refused else 200)
