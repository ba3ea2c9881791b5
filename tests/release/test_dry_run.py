import json
import shutil
from pathlib import Path

from aspects_db.pipeline.images import fetch_images
from aspects_db.pipeline.review.approval import approve
from aspects_db.workspace.lexicon import current_lexicon
from tests.photos import TWO_CELLS, add_photos, release
from tests.release.test_build import SHARED, cells, spoil
from tests.support import SPEC, cli


def dry_run(workspace):
    plan = json.loads(cli("-w", workspace.root, "build", "--dry-run", "--json").stdout)
    return {f"{one['noun']}/{one['aspect']}": one["images"] for one in plan["cells"]}, plan


def stored(workspace):
    with workspace.database.read() as connection:
        rows = list(connection.connection.driver_connection.iterdump())
    return rows, sorted(p for p in workspace.root.rglob("*") if not p.name.startswith("aspects.db"))


def test_it_equals_the_first_build_and_the_next_and_touches_nothing(make_workspace):
    workspace = make_workspace(SPEC + 'max_per_owner = 6\n[release]\nsplit_by = "owner"')
    current_lexicon(workspace)
    for start in 0, 1000:
        add_photos(workspace, SHARED, start)
        add_photos(workspace, {"old dog": 9, "small cat, old dog": 4}, start + 500, owner="ann")
        approve(workspace, "tester", "accept")
        before = stored(workspace)
        sizes, plan = dry_run(workspace)
        assert stored(workspace) == before
        assert len(sizes) == 3 and plan["downloads"] > 0 and plan["why_unapproved"] is None
        assert sizes == cells(release(workspace))
    assert dry_run(workspace)[1]["downloads"] == 0


def test_it_counts_what_is_known_of_dead_links_and_duplicates(workspace):
    photos = add_photos(workspace, TWO_CELLS)
    spoil(photos[0])
    shutil.copy(photos[-1].file, Path(photos[-2].file))
    sizes, plan = dry_run(workspace)
    assert sizes == {"dog/age": 20, "dog/size": 20}
    assert [cell["unfetched"] for cell in plan["cells"]] == [20, 20]
    fetch_images(workspace, range(1, len(photos) + 1))
    assert dry_run(workspace)[0] == cells(release(workspace)) == {"dog/age": 18, "dog/size": 18}


def test_before_an_approval_it_says_what_it_assumes(workspace):
    add_photos(workspace, TWO_CELLS)
    plan = dry_run(workspace)[1]
    assert plan["assumed_pairs"] == 4 and plan["why_unapproved"]
    assert "4 pending pairs" in cli("-w", workspace.root, "build", "--dry-run").stdout


def test_with_no_release_possible_it_says_why(workspace):
    add_photos(workspace, {"young dog": 9, "old dog": 2})
    sizes, plan = dry_run(workspace)
    assert not sizes and "polarity_min" in plan["why_empty"]
    cli("-w", workspace.root, "build", "--json", status=2)
