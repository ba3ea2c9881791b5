"""The flow against a real Prefect server, in processes of its own as a user runs it."""

import json
import subprocess
from pathlib import Path

from tests.labels.support import SIDES, answer_all, checksum
from tests.photos import TWO_CELLS, add_photos, edit_spec
from tests.support import COMMAND, cli


def run(workspace, status):
    done = subprocess.run([*COMMAND, "-w", workspace.root, "run"], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def test_run_stops_at_each_gate_and_then_goes_on(workspace):
    assert "FLICKR_API_KEY" in run(workspace, status=2).stderr
    photos = add_photos(workspace, TWO_CELLS)
    assert "4 pairs have no verdict" in run(workspace, status=3).stderr
    assert not workspace.releases_path.exists()
    cli("-w", workspace.root, "approve", "--reviewer", "tester", "--accept-pending")
    edit_spec(workspace, "[filters]", '[release]\nexports = ["urls"]\nverified = "test"\n[filters]')
    said = run(workspace, status=3).stderr
    assert "needs 12 answers to verify test" in said and "`aspects-db run` then goes on" in said
    assert "needs 12 answers" in cli("-w", workspace.root, "status").stdout
    assert json.loads(cli("-w", workspace.root, "status", "--json").stdout)["answers_needed"] == 12
    answer_all(workspace, {checksum(Path(one.file)): SIDES[min(one.tags)] for one in photos})
    assert "Next: `aspects-db build`" in cli("-w", workspace.root, "status").stdout
    assert str(workspace.releases_path / "v1") in run(workspace, status=0).stdout
    assert (workspace.root / "exports" / "v1" / "urls" / "export.json").exists()
    results = json.loads((workspace.root / "baselines" / "v1" / "results.json").read_text())
    assert results["models"]["statistical"]["aspect_f1"] == 0.5
