"""The board's short cuts, against a fresh snapshot and the funnel that `status` prints."""

import itertools
import random

import pytest

from aspects_db.db.photos import Photo
from aspects_db.db.review import append_events, load_events
from aspects_db.events import Event, Kind
from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.rules.funnel import trace_funnel
from aspects_db.pipeline.rules.usable import Strike
from aspects_db.pipeline.rules.verdicts import replay
from aspects_db.pipeline.snapshot import take_snapshot
from tests.photos import store
from tests.support import SPEC

PAIRS = list(itertools.product(["young", "new", "old", "small", "tiny", "big"], ["dog", "cat"]))


@pytest.mark.parametrize("seed", range(4))
def test_the_board_agrees_with_the_funnel(make_workspace, seed):
    chance = random.Random(seed)
    spec = SPEC.replace("aspects = 1", f"aspects = {1 + seed % 2}")
    spec = spec.replace("images = 6", f"images = {chance.choice([6, 22])}")
    workspace = make_workspace(spec.replace("aspect_min = 3", f"aspect_min = {3 + 2 * seed}"))
    tags = [frozenset(map("".join, chance.sample(PAIRS, 2))) for _ in range(45)]
    store(workspace, [Photo("t", str(n), one, owner=str(n % 9)) for n, one in enumerate(tags)])
    board = Board.of(take_snapshot(workspace))
    assert board.queue
    while board.queue:
        words = chance.choice(board.queue)
        kind = chance.choice([Kind.ACCEPT, Kind.REJECT, Kind.STRIKE])
        cost, before = board.cost(words), set(board.snapshot.in_review)
        event = Event(
            kind=kind,
            adjective=words[0],
            noun=words[1],
            reviewer="one",
            source="t",
            owner=str(chance.randrange(9)),
        )
        strike = Strike(*words, "t", None, event.owner)
        foreseen, photos = board.drops_after(strike), len(board.pair_links(words))
        spare = board.to_spare(words, 24)
        with workspace.database.write() as connection:
            append_events(connection, [event])
            board = board.updated(replay(load_events(connection)), None)
        funnel = trace_funnel(take_snapshot(workspace))
        assert sorted(board.queue) == [(p.adjective, p.noun) for p in funnel.pending]
        assert all(board.state((p.adjective, p.noun)) == (p.state, p.reason) for p in funnel.pairs)
        if kind == Kind.STRIKE:
            assert before - set(board.snapshot.in_review) == {board.numbers[w] for w in foreseen}
            assert not foreseen or photos - len(board.pair_links(words)) > spare
        if kind == Kind.REJECT:
            assert before - set(board.snapshot.in_review) == {board.numbers[words], *cost.dropped}
            pair = board.snapshot.pool.pairs[board.numbers[words]]
            [cell] = [c for c in funnel.cells if (c.noun, c.aspect) == (pair.noun, pair.aspect)]
            assert cost.size_after == (0 if cell.rule else 2 * min(cell.left, cell.right))


def test_the_queue_starts_with_what_decides_most(workspace):
    counts = {"olddog": 20, "youngdog": 40, "newdog": 15, "bigdog": 5, "smalldog": 30, "tinydog": 9}
    tags = [frozenset([tag]) for tag, count in counts.items() for _ in range(count)]
    store(workspace, [Photo("t", str(n), one) for n, one in enumerate(tags)])
    queue = [adjective for adjective, _ in Board.of(take_snapshot(workspace)).queue]
    assert queue == ["old", "big", "young", "small", "new", "tiny"]
