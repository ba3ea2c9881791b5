"""The preview of a release, its approval, and what follows."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import JSONResponse, RedirectResponse

from aspects_db.db.releases import list_releases
from aspects_db.errors import AspectsDbError
from aspects_db.pipeline.release.format import read_record
from aspects_db.pipeline.review.approval import Pending
from aspects_db.site.context import TheVisit
from aspects_db.site.templating import render

router = APIRouter()

_WAIT_SECONDS = 2


@router.get("/api/preview")
def preview(visit: TheVisit, pending: Pending = "accept", job: str = "") -> Response:
    """While the dry run is under way, the reply is its job's id, to ask again with."""
    previewer = visit.site.previewer
    if not previewer.knows(job):
        job = previewer.start(with_pending=pending == "accept")
    if not (found := previewer.result(job, _WAIT_SECONDS)):
        return JSONResponse({"job": job})
    digest = visit.site.approver.remember(found.sizes)
    html = render("preview.html", board=visit.board, preview=found, digest=digest, pending=pending)
    return JSONResponse({"html": html})


@router.post("/approve")
def approve(
    visit: TheVisit,
    basis: Annotated[str, Form()] = "",
    preview: Annotated[str, Form()] = "",
    pending: Annotated[Pending | None, Form()] = None,
) -> Response:
    """Whatever comes of it, the browser ends on a page that is safe to reload."""
    approver = visit.site.approver
    try:
        refusal = approver.approve(visit.reviewer, basis, preview, pending)
    except AspectsDbError as error:
        refusal = [str(error)]
    approver.refusals[visit.reviewer] = refusal
    return RedirectResponse(visit.address("/overview"), 303)


@router.get("/api/outcome")
def outcome(visit: TheVisit) -> Response:
    """The runs of the flow, and the release that has come of the last approval."""
    workspace, snapshot = visit.site.monitor.workspace, visit.board.snapshot
    approved_at = snapshot.approval.at if snapshot.approval else 0
    runs = [
        run
        for run in visit.site.runs or ()
        if run.phase in ("waiting", "running") or run.since >= approved_at
    ]
    with workspace.database.read() as connection:
        releases = list_releases(connection)
    # A run that finds nothing changed ends with the release that was there before.
    done = any(run.phase == "done" for run in runs)
    record = path = None
    if releases and (done or releases[-1].at >= approved_at):
        path = workspace.releases_path / releases[-1].name
        record = read_record(path) if path.exists() else None
    return visit.page("outcome.html", runs=runs, record=record, path=path)
