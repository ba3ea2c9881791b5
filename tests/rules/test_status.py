import json
import shutil
from dataclasses import replace

from aspects_db.db.review import append_events
from aspects_db.events import Event, Kind
from aspects_db.pipeline.images import fetch_images
from tests.photos import TWO_CELLS, add_photos, edit_spec, store
from tests.support import cli


def status(workspace):
    return json.loads(cli("-w", workspace.root, "status", "--json").stdout)


def by_pair(report, *keys):
    return {f"{p['adjective']} {p['noun']}": tuple(p[k] for k in keys) for p in report["pairs"]}


def log(workspace, kind, pair, **fields):
    adjective, noun = pair.split()
    event = Event(kind=kind, adjective=adjective, noun=noun, reviewer="tester", **fields)
    with workspace.database.write() as connection:
        return append_events(connection, [event])[0]


def test_states_counts_and_reasons(workspace):
    add_photos(
        workspace,
        {
            "young dog": 3,
            "old dog": 3,
            "new dog": 1,
            "young dog, old dog, big dog": 2,
            "small dog": 4,
            "tiny dog": 2,
            "sunset": 1,
        },
    )
    log(workspace, Kind.ACCEPT, "young dog")
    log(workspace, Kind.ACCEPT, "small dog")
    log(workspace, Kind.REJECT, "tiny dog")
    report = status(workspace)
    thin = "the right side of dog/size has 2 photos, needs 3 (filters.polarity_min)"
    assert (report["photos"], report["approved"]) == (15, False)
    assert by_pair(report, "photos", "state", "reason") == {
        "young dog": (3, "accepted", None),
        "old dog": (3, "pending", None),
        "new dog": (1, "dropped", "the pair has 1 photo, needs 2 (filters.pair_min)"),
        "big dog": (2, "dropped", thin),
        "small dog": (4, "dropped", thin),
        "tiny dog": (2, "rejected", "rejected in review"),
    }
    assert [step["photos"] for step in report["steps"]] == [16, 15, 15, 15, 6]
    assert report["steps"][-1]["lost"] == {"rejected": 2, "pair_min": 1, "polarity_min": 6}


def test_unusable_photos_are_counted_by_reason(workspace):
    photos = add_photos(workspace, {"old dog": 6})
    store(workspace, [replace(photos[0], license=0), replace(photos[1], license=4)])
    shutil.copy(photos[2].file, photos[3].file)
    shutil.copy(__file__, photos[4].file)
    assert status(workspace)["photos"] == 5  # a photo not yet downloaded is usable
    fetch_images(workspace, range(1, 7))
    usable = status(workspace)["steps"][2]
    assert usable["photos"] == 3
    assert usable["lost"] == {"excluded licence": 1, "duplicate": 1, "undecodable": 1}


def test_a_struck_photo_loses_that_pair_only(workspace):
    add_photos(workspace, {"old dog, big dog": 3})
    add_photos(workspace, {"old dog, big dog": 2}, start=3, owner="o")
    first = log(workspace, Kind.STRIKE, "old dog", source="table", photo_id="0")
    log(workspace, Kind.STRIKE, "big dog", source="table", owner="o")
    assert by_pair(status(workspace), "photos") == {"old dog": (4,), "big dog": (3,)}
    log(workspace, Kind.UNDO, "old dog", undoes=first)
    assert by_pair(status(workspace), "photos") == {"old dog": (5,), "big dog": (3,)}


def test_owner_filters_exempt_unknown_owners(workspace):
    add_photos(workspace, {"old dog": 8, "young dog": 5}, owner="prolific")
    add_photos(workspace, {"old dog": 2, "big dog": 5}, start=20)
    assert by_pair(status(workspace), "photos", "top_owner_share") == {
        "old dog": (10, 0.8),
        "young dog": (5, 1.0),
        "big dog": (5, None),
    }
    workspace = edit_spec(workspace, "[filters]", "[filters]\nmax_per_owner=3\npair_min_owners=3")
    pairs = by_pair(status(workspace), "photos", "reason")
    assert pairs["young dog"] == (3, "the pair has 1 owner, needs 3 (filters.pair_min_owners)")
    for pair in ("old dog", "big dog"):
        assert pairs[pair][0] == 5
        assert "polarity_min" in pairs[pair][1]


def test_the_closest_cell_comes_first_with_its_fix(workspace):
    add_photos(workspace, {"young dog": 9, "old dog": 2, "small cat": 20, "big cat": 1})
    lines = cli("-w", workspace.root, "status").stdout.split("Closest to surviving\n")[1]
    first, second = lines.splitlines()[:2]
    assert first.strip() == (
        "dog/age: the right side has 2 photos, needs 3 (filters.polarity_min). "
        "Add adjectives to aspects.age.right or lower filters.polarity_min."
    )
    assert second.endswith("Another 1 are in pairs too small to count (filters.pair_min).")


def test_an_empty_workspace_says_what_comes_next(workspace):
    assert "no photos yet" in cli("-w", workspace.root, "status").stdout
    assert "no photos yet" in cli("-w", workspace.root, "build", status=3).stderr
    assert status(workspace)["pairs"] == []
    add_photos(workspace, TWO_CELLS, license=0)
    assert "43 excluded licence" in cli("-w", workspace.root, "status").stdout
