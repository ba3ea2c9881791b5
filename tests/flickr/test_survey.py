import pytest

from aspects_db.pipeline.sources.flickr import crawl, surveying
from aspects_db.pipeline.sources.flickr.surveying import survey
from aspects_db.sandbox import Quirks
from tests.flickr.support import edited, stored, uploads
from tests.support import cli


@pytest.fixture
def workspace(workspace):
    return edited(workspace, filters={"pair_min": 20, "polarity_min": 50})


def population():
    return [
        *uploads(3000, ["olddog"], first_id=10_000),
        *uploads(60, ["youngdog"], first_id=20_000),
        *uploads(200, ["bigcat", "smallcat"], first_id=30_000, license=0),
        *uploads(110, ["oldcat", "oldcat", "oldcat", "newcat"], first_id=40_000),
    ]


@pytest.mark.parametrize("quirks", [Quirks(), Quirks(total_drift=0.1)])
def test_cells_with_and_without_the_licence_filter(workspace, serve, quirks):
    serve(population(), quirks)
    found = survey(workspace)
    assert found.licensed.likely == [("dog", "age")]
    assert found.unrestricted.likely == [("cat", "size"), ("dog", "age")]
    assert found.licensed.images == 120
    assert found.licensed.photos == pytest.approx(3170, rel=0.15)
    assert found.calls <= 3
    assert stored(workspace) == {}


def test_foresees_the_calls(workspace, serve):
    serve(population())
    assert survey(workspace).licensed.calls == pytest.approx(crawl(workspace).calls, abs=1)


@pytest.mark.parametrize("filters", [{"max_per_owner": 10}, {"pair_min_owners": 2}])
def test_one_owner_does_not_make_a_cell(workspace, serve, filters):
    serve(uploads(100, ["olddog"]) + uploads(100, ["newdog"], first_id=1000, owner="busy@N01"))
    assert survey(workspace).licensed.likely == [("dog", "age")]
    assert survey(edited(workspace, filters=filters)).licensed.likely == []


def test_a_large_lexicon_is_sampled_from_every_side(workspace, serve, monkeypatch):
    monkeypatch.setattr(surveying, "FIRST_ROUND_CALLS", 2)
    serve(uploads(1200))
    found = survey(edited(workspace, crawl={"tags_per_query": 4}))
    assert (found.calls, found.tags_asked, found.tags) == (2, 8, 12)
    assert len(found.licensed.likely) == 4
    assert found.licensed.photos == pytest.approx(1200, rel=0.15)


def test_the_command(workspace, serve):
    serve(population())
    output = cli("-w", workspace.root, "survey").stdout
    rows = [line.split() for line in output.splitlines()]
    assert ["cat/size", "0", "0", "unlikely"] in [row[:4] for row in rows]
    assert ["likely", "cells", "1", "2"] in rows
    assert "the left side of cat/age has" in output


def test_an_empty_flickr(workspace, serve):
    serve()
    assert "No cell is likely" in cli("-w", workspace.root, "survey").stdout
