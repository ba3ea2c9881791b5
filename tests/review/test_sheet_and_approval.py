import csv
import json

import pytest

from aspects_db.pipeline.release.format import read_release
from tests.photos import TWO_CELLS, add_photos, edit_spec
from tests.support import SPEC, cli


@pytest.fixture
def run(workspace):
    add_photos(workspace, TWO_CELLS)
    return lambda *arguments, status=0: cli("-w", workspace.root, *arguments, status=status)


@pytest.fixture
def say(run, tmp_path):
    def say(*rows, status=0, header="adjective,noun,verdict", reviewer="tester"):
        (path := tmp_path / "verdicts.csv").write_text("\n".join([header, *rows]))
        return run("review", "import", path, "--reviewer", reviewer, status=status)

    return say


def states(run):
    return {p["adjective"]: p["state"] for p in json.loads(run("status", "--json").stdout)["pairs"]}


def approved(run):
    return json.loads(run("status", "--json").stdout)["approved"]


def queue(run, path):
    run("review", "export", path)
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_rejection_shortens_the_queue(run, say, tmp_path):
    rows = queue(run, tmp_path / "queue.csv")
    assert [(r["adjective"], r["noun"], r["verdict"], r["photos"]) for r in rows] == [
        ("young", "dog", "", "10"),
        ("old", "dog", "", "12"),
        ("small", "dog", "", "11"),
        ("big", "dog", "", "10"),
    ]
    say("big,dog,reject", "old,dog,accept", "young,dog,")
    assert [row["adjective"] for row in queue(run, tmp_path / "queue.csv")] == ["young"]


def test_a_sheet_as_a_spreadsheet_saves_it(run, say):
    say("", " Old ;DOG;Accepted", ";;", "big;dog; NO", header="My review\nAdjective;Noun;Verdict")
    assert states(run) == {
        "old": "accepted",
        "big": "rejected",
        "small": "dropped",
        "young": "pending",
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("big,dog,maybe", 'line 3: the verdict is "maybe"'),
        ("bigg,dog,accept", 'line 3: "bigg dog" is not a pair of the lexicon. Did you mean "big'),
        ("old,dog,reject", "opposite verdict"),
    ],
)
def test_a_wrong_sheet_changes_nothing(run, say, row, message):
    assert message in say("old,dog,accept", row, status=2).stderr
    assert set(states(run).values()) == {"pending"}


@pytest.mark.parametrize("column", ["photo_id", "Photo ID", "image", "id", "owner"])
def test_a_verdict_on_a_photo_is_not_taken_for_its_pair(run, say, column):
    header = f"adjective,noun,verdict,{column}"
    said = say("big,dog,accept,", "old,dog,reject,12", header=header, status=2).stderr
    assert "line 3" in said
    assert "a sheet's verdict is on a whole pair" in said
    assert set(states(run).values()) == {"pending"}
    say("old,dog,accept,", "big,dog,,12", header=header)
    assert states(run)["old"] == "accepted"


def test_export_does_not_overwrite_unsaved_work(run, tmp_path):
    for content in ("adjective,noun,verdict\nold,dog,accept\n", "id,tags\n1,a\n"):
        (path := tmp_path / "mine.csv").write_text(content)
        run("review", "export", path, status=2)
        assert path.read_text() == content


def test_words_stay_text_in_the_sheet(make_workspace, tmp_path):
    workspace = make_workspace(SPEC.replace('"old"', '"=old"').replace("s.age", 's."@age"'))
    add_photos(workspace, TWO_CELLS)
    cli("-w", workspace.root, "review", "export", path := tmp_path / "queue.csv")
    assert "'=old,dog,,,'@age" in path.read_text()
    path.write_text(path.read_text().replace("old,dog,", "old,dog,reject"))
    result = cli("-w", workspace.root, "review", "import", path, "--reviewer", "tester")
    assert "1 reject" in result.stdout


def test_approval_needs_an_empty_queue_and_build_an_approval(run, say):
    assert "4 pairs have no verdict" in run("build", status=3).stderr
    assert "--accept-pending" in run("approve", "--reviewer", "tester", status=3).stderr
    run("approve", "--reviewer", " ", "--skip-pending", status=2)
    say(*(f"{pair.replace(' ', ',')},accept" for pair in TWO_CELLS))
    run("build", status=3)
    run("approve", "--reviewer", "tester")
    run("build")


def test_what_voids_an_approval(run, say, workspace):
    say("old,dog,accept")
    for change in (
        lambda: say("old,dog,reject"),
        lambda: say("old,dog,accept", reviewer="other"),
        lambda: edit_spec(workspace, "pair_min = 2", "pair_min = 1"),
        lambda: edit_spec(workspace, '"tiny"', '"little"'),
    ):
        run("approve", "--reviewer", "tester", "--skip-pending")
        assert approved(run)
        change()
        assert "changed since tester approved" in run("build", status=3).stderr


def test_what_does_not_void_an_approval(run, say, workspace):
    say("old,dog,accept")
    run("approve", "--reviewer", "tester", "--accept-pending")
    say("old,dog,accept")
    edit_spec(workspace, "[crawl]", "# a comment\n[crawl]\nlicenses = [4]")
    add_photos(workspace, {"new dog": 5}, start=100)
    assert approved(run)
    assert states(run)["new"] == "pending"
    run("build")
    release = read_release(workspace.releases_path / "v1")
    assert set(release.manifest["adjective"]) == {"young", "old", "small", "big"}
    assert [v.adjective for v in release.record.verdicts if not v.unseen] == ["old"]
    assert "unseen" in (release.path / "README.md").read_text()


def test_skipped_pairs_are_left_out(run, say, workspace):
    say("old,dog,accept", "young,dog,accept", "big,dog,accept")
    run("approve", "--reviewer", "tester", "--skip-pending")
    run("build")
    assert set(read_release(workspace.releases_path / "v1").manifest["aspect"]) == {"age"}
