import json

import pytest

from aspects_db.pipeline.release.format import read_release
from tests.labels.support import answer, answer_all, checksum, is_right, plant
from tests.photos import edit_spec, release
from tests.support import cli


def report(workspace, name="v1"):
    return json.loads(cli("-w", workspace.root, "label", "report", name, "--json").stdout)


def test_precision_counts_only_the_random_sample_of_its_release(workspace):
    truth = plant(workspace, {"young dog": 20, "old dog": 20}, wrong=0)
    truth |= plant(workspace, {"small dog": 20, "big dog": 20}, wrong=0.4, start=100)
    folder = release(workspace)
    right = is_right(folder.manifest, truth).set_axis(folder.manifest["sha256"])

    workspace = edit_spec(workspace, "[filters]", '[release]\nverified = ["test"]\n[filters]')
    assert answer_all(workspace, truth)
    assert report(workspace)["precision"] is None
    assert "has not been measured" in cli("-w", workspace.root, "label", "report", "v1").output

    asked = [row["sha256"] for row in answer(workspace, truth, "--release", "v1", "--sample", 30)]
    found = report(workspace)
    assert found["answers"] == 30 and found["precision"] == pytest.approx(right[asked].mean())
    assert found["interval"][0] < found["precision"] < found["interval"][1]

    assert len(answer(workspace, truth, "--release", "v1", "--sample", 500)) == 50
    found = report(workspace)
    assert found["precision"] == pytest.approx(right.mean())
    assert found["reviewers"] == {"generated": 80}
    worst, best = found["cells"]
    assert (worst["aspect"], best["precision"], best["examples"]) == ("size", 1, [])
    assert worst["examples"]
    assert not any(right[checksum(folder.path / file)] for file in worst["examples"])
    assert best["interval"] == pytest.approx([0.9124, 1], abs=1e-4)  # Wilson's, for 40 of 40
    text = cli("-w", workspace.root, "label", "report", "v1").output
    assert "dog/size" in text and worst["examples"][0] in text and "dog/age" not in text

    second = release(workspace)
    assert report(workspace, second.path.name)["answers"] == 0
    cli("-w", workspace.root, "takedown", "--photo", folder.manifest["photo_id"][0])
    assert report(workspace)["answers"] == len(read_release(folder.path).manifest) < 80
