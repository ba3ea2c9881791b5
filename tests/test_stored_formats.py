"""What every earlier version stored still opens, whole."""

import json
import shutil
import tarfile

import pytest

import aspects_db
from aspects_db.pipeline.release.format import FORMAT_VERSION
from aspects_db.workspace import Workspace
from tests.photos import add_photos, release
from tests.support import ROOT, cli

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.fixture(params=sorted(FIXTURES.glob("*.tar.gz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_the_current_formats_are_among_them():
    revision = max((ROOT / "db" / "migrations" / "versions").glob("[0-9]*.py")).name[:4]
    assert (FIXTURES / f"database-{revision}-release-{FORMAT_VERSION}.tar.gz").exists()


def test_the_workspace_is_as_it_was_left_and_goes_on(stored):
    here = ["-w", stored / "workspace"]
    status = json.loads(cli(*here, "status", "--json").stdout)
    expected = json.loads((stored / "status.json").read_text())
    assert (status["photos"], status["approved"]) == (expected["photos"], True)
    for pair, before in zip(status["pairs"], expected["pairs"], strict=True):
        assert pair.items() >= before.items()
    assert "Nothing has changed" in cli(*here, "build").stdout

    workspace = Workspace.open(stored / "workspace")
    add_photos(workspace, {"young dog": 2, "old dog": 2}, start=1000)
    later, earlier = release(workspace), aspects_db.open_release(workspace.releases_path / "v2")
    assert later.record.parent == "v2"
    assert len(later.manifest.merge(earlier.table, on=["photo_id", "split"])) == len(earlier.table)
    assert "0" not in set(later.manifest["photo_id"])


def test_its_releases_and_what_was_made_from_them_open(stored):
    first, second = (stored / "workspace" / "releases" / name for name in ("v1", "v2"))
    for path in first, second:
        cli("verify", path)
    assert aspects_db.open_release(first).revision == 2
    cli("export", second, stored / "parquet", "--format", "parquet")
    shutil.copytree(second, stored / "again")  # its sandbox is gone, so nothing may need fetching
    cli("rehydrate", stored / "urls", stored / "again")
    assert "same images" in cli("diff", second, stored / "again").stdout
    image = next(second.glob("images/*/*.jpg"))
    assert "age" in cli("predict", stored / "baselines", image, "--noun", "dog").stdout
