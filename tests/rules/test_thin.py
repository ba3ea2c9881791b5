"""Where every cell is near its threshold, and cells compete for the photos that they share."""

import signal
import subprocess
import sys

import numpy as np
import pytest

from aspects_db.pipeline.rules.balance import Balancer, balancing
from aspects_db.pipeline.rules.pool import side_numbers
from aspects_db.spec import Filters
from aspects_db.thesaurus.lexicon import Lexicon
from benchmarks.thin import ASPECTS, NOUNS, thin_tags
from tests.photos import pool_of
from tests.rules.test_against_brute_force import worth

FILTERS = Filters(polarity_min=10, noun_min_images=50, aspect_min=20)


def solve(nouns, across):
    sides = {a: {"left": [f"left{a}"], "right": [f"right{a}"]} for a in ASPECTS}
    tags = thin_tags(NOUNS[:nouns], 110 * nouns, across)
    records = [(str(n), None, one.replace(" ", "").split(",")) for n, one in enumerate(tags)]
    pool = pool_of(records, Lexicon(nouns=NOUNS[:nouns], aspects=sides).pairs())
    options, steps = pool.links.assign(preference=0), []
    balancer = Balancer(pool.cells, FILTERS, lambda *step: steps.append(step))
    chosen = balancer.choose(options)
    assert chosen["photo"].is_unique
    per_side = tuple(np.bincount(side_numbers(chosen), minlength=2 * len(pool.cells)).tolist())
    return worth(per_side, pool.cells, FILTERS), balancer.bound(options), steps


@pytest.fixture
def undivided(monkeypatch):
    def solve_whole(*case):
        with monkeypatch.context() as patch:
            patch.setattr(balancing, "FEW_COMPETING", 1000)
            best, bound, _ = solve(*case)
        assert bound.cells is None
        return best

    return solve_whole


def test_nouns_that_share_no_photo_are_solved_one_by_one_and_exactly(undivided):
    found, bound, steps = solve(4, 0)
    assert (found, bound.cells) == (undivided(4, 0), None)
    assert [step[1:] for step in steps] == [(n, 4) for n in range(5)]


def test_nouns_that_share_photos_are_searched_and_the_bound_is_true(undivided):
    (cells, images), bound, steps = solve(5, 0.2)
    best_cells, best_images = undivided(5, 0.2)
    assert cells == best_cells <= bound.cells
    assert images >= 0.99 * best_images
    assert "Searching for more cells" in {step[0] for step in steps}
    assert f"none has more than {bound.cells}" in bound.describe(images, cells)


_ENDLESS = """
import sys
from aspects_db.pipeline.rules.balance import balancing, program
from tests.rules.test_thin import solve
def announce(*arguments, milp=program.milp, **options):
    print(flush=True)
    return milp(*arguments, **options)
balancing.FEW_COMPETING, program.NODES, program.milp = 1000, 10**9, announce
try:
    solve(32, 0.5)
except KeyboardInterrupt:
    sys.exit(7)
"""


def test_ctrl_c_ends_the_process_while_the_solver_works():
    """This program would take hours, and the solver itself listens for no signal."""
    with subprocess.Popen([sys.executable, "-c", _ENDLESS], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(2)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 7
        finally:
            process.kill()
