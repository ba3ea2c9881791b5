"""The overview, the lists of pairs, and the approval."""

import json
import math
from collections import Counter, defaultdict
from typing import Annotated, Any

from fastapi import APIRouter, BackgroundTasks, Form, Response
from fastapi.responses import RedirectResponse
from pydantic import Json

from aspects_db.errors import AspectsDbError
from aspects_db.events import Kind
from aspects_db.pipeline.review.agreement import measure_agreement
from aspects_db.pipeline.review.approval import Pending
from aspects_db.pipeline.review.approval_basis import Basis, approve_on_basis, basis_of
from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.review.preview import preview_release
from aspects_db.pipeline.rules.advice import near_misses
from aspects_db.pipeline.snapshot import take_snapshot
from aspects_db.site.context import TheVisit, Visit, visit_of
from aspects_db.spec import cell_name
from aspects_db.workspace import Workspace

router = APIRouter()

_SHADES = 5
_REASONS = {
    "rejected": "in rejected pairs",
    "max_per_owner": "over an owner's cap (max_per_owner)",
    "pair_min": "in small pairs (pair_min)",
    "pair_min_owners": "in pairs with few owners (pair_min_owners)",
    "polarity_min": "in cells with a thin side (polarity_min)",
    "noun_min_aspects": "of nouns with few cells (noun_min_aspects)",
    "noun_min_images": "of small nouns (noun_min_images)",
    "aspect_min": "of small aspects (aspect_min)",
}


@router.get("/overview")
def overview(visit: TheVisit) -> Response:
    return _overview(visit)


@router.get("/api/preview")
def preview(visit: TheVisit, pending: Pending = "accept") -> Response:
    sizes = preview_release(visit.board, with_pending=pending == "accept")
    passing = [(cell.noun, cell.aspect) for cell in visit.board.funnel.cells if not cell.rule]
    missing = [cell_name(*cell) for cell in passing if cell not in sizes]
    return visit.page("preview.html", sizes=sizes, missing=missing, pending=pending)


@router.post("/approve")
def approve(
    visit: TheVisit,
    tasks: BackgroundTasks,
    basis: Annotated[Json[Basis], Form()],
    pending: Annotated[Pending | None, Form()] = None,
) -> Response:
    site = visit.site
    try:
        with site.approving:
            workspace = Workspace.open(site.monitor.root)
            snapshot = take_snapshot(workspace)  # the board's photos may be some seconds old
            site.monitor.install(Board.of(snapshot))
            approve_on_basis(workspace, snapshot, basis, visit.reviewer, pending)
    except AspectsDbError as error:
        return _overview(visit_of(site, visit.reviewer), str(error))
    if site.on_approval:
        tasks.add_task(site.on_approval)
    return RedirectResponse("/overview", 303)


@router.get("/pairs")
def pairs(visit: TheVisit, state: str = "", noun: str = "", aspect: str = "") -> Response:
    board = visit.board
    places = {words: place for place, words in enumerate(board.queue)}
    chosen = [p for p in board.funnel.pairs if noun in ("", p.noun) and aspect in ("", p.aspect)]
    listed = [pair for pair in chosen if state in ("", pair.state)]
    listed.sort(
        key=lambda p: (
            places.get((p.adjective, p.noun), len(places)),
            p.state == "dropped",
            -p.photos,
        )
    )
    counts = Counter(pair.state for pair in chosen)
    return visit.page(
        "pairs.html", pairs=listed, counts=counts, state=state, noun=noun, aspect=aspect
    )


@router.get("/disagreements")
def disagreements(visit: TheVisit) -> Response:
    return visit.page("disagreements.html", agreement=measure_agreement(visit.board.review))


def _overview(visit: Visit, refusal: str | None = None) -> Response:
    board = visit.board
    work: dict[str, Counter[Kind]] = defaultdict(Counter)
    for votes in board.review.votes.values():
        for vote in votes.values():
            work[vote.reviewer][vote.kind] += 1
    for event in board.review.standing.values():
        if event.kind == Kind.STRIKE:
            work[event.reviewer][event.kind] += 1
    found: Counter[str] = Counter()
    for pair in board.funnel.pairs:
        found[pair.adjective] += pair.photos
    return visit.page(
        "overview.html",
        409 if refusal else 200,
        refusal=refusal,
        reasons=_REASONS,
        found=dict(found.most_common()),
        basis=json.dumps(basis_of(board)),
        work=dict(sorted(work.items())),
        agreement=measure_agreement(board.review),
        advice=[] if board.stakes.order else near_misses(board.funnel),
        **_heat_map(board),
    )


def _heat_map(board: Board) -> dict[str, Any]:
    cells = {(cell.noun, cell.aspect): cell for cell in board.funnel.cells}
    sizes = {key: 2 * min(cell.left, cell.right) for key, cell in cells.items() if not cell.rule}
    by_noun: Counter[str] = Counter()
    for key, cell in cells.items():
        if cell.left or cell.right:
            by_noun[cell.noun] += sizes.get(key, 0)
    # On a log scale, as a few cells are often ten times the size of the rest.
    logs = {key: math.log1p(size) for key, size in sizes.items()}
    low, high = min(logs.values(), default=0), max(logs.values(), default=0)
    step = (high - low) / (_SHADES - 1) or 1
    return {
        "cells": cells,
        "sizes": sizes,
        "shades": {key: _SHADES - round((high - one) / step) for key, one in logs.items()},
        "nouns": [noun for noun, _ in by_noun.most_common()],
        "waiting": Counter((pair.noun, pair.aspect) for pair in board.funnel.pending),
    }
