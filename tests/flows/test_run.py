"""The flow against a real Prefect server, in processes of its own as a user runs it."""

import json
import subprocess

from tests.photos import TWO_CELLS, add_photos, edit_spec
from tests.support import COMMAND, cli


def run(workspace, status):
    done = subprocess.run([*COMMAND, "-w", workspace.root, "run"], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def test_run_stops_at_the_gate_and_goes_on_once_approved(workspace):
    assert "FLICKR_API_KEY" in run(workspace, status=2).stderr
    add_photos(workspace, TWO_CELLS)
    assert "4 pairs have no verdict" in run(workspace, status=3).stderr
    assert not workspace.releases_path.exists()
    cli("-w", workspace.root, "approve", "--reviewer", "tester", "--accept-pending")
    edit_spec(workspace, "[filters]", '[release]\nexports = ["urls"]\n[filters]')
    assert str(workspace.releases_path / "v1") in run(workspace, status=0).stdout
    assert (workspace.root / "exports" / "v1" / "urls" / "export.json").exists()
    results = json.loads((workspace.root / "baselines" / "v1" / "results.json").read_text())
    assert results["models"]["statistical"]["aspect_f1"] == 0.5
