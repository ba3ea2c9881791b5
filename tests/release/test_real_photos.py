import json
import subprocess

import pytest

from aspects_db.pipeline.release.format import read_release
from tests.support import COMMAND, cli, corpus


@pytest.fixture
def flickr8k(make_workspace):
    spec = corpus("flickr8k/aspects.toml").read_text()
    return make_workspace(spec + "\n[crawl]\ndownloads_per_second = 100000")


def build_the_optimum(workspace):
    report = json.loads(cli("-w", workspace.root, "status", "--json").stdout)
    assert sum(pair["state"] == "pending" for pair in report["pairs"]) == 24
    assert report["steps"][-1]["photos"] == 2556
    cli("-w", workspace.root, "approve", "--reviewer", "tester", "--accept-pending")
    cli("-w", workspace.root, "build")
    path = workspace.releases_path / "v1"
    assert "2,226 images in 7 cells" in cli("verify", path).stdout
    return read_release(path)


def test_imported(flickr8k, tmp_path):
    cli("-w", flickr8k.root, "import", corpus("flickr8k/photos.csv"))
    release = build_the_optimum(flickr8k)
    cli("baselines", release.path, "--out", tmp_path / "out")
    models = json.loads((tmp_path / "out" / "results.json").read_text())["models"]
    assert models["statistical"]["aspect_f1"] == pytest.approx(0.80, abs=0.005)
    assert models["logistic_noun_specific"]["polarity_accuracy"] > 0.55


def test_crawled(flickr8k):
    command = [*COMMAND, "sandbox", "--port", "0", "--corpus", corpus("flickr8k/photos.csv")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sandbox:
        try:
            (flickr8k.root / ".env").write_text("".join(sandbox.stdout.readline() for _ in "123"))
            assert flickr8k.setting("FLICKR_API_URL").startswith("http://127.0.0.1:")
            cli("-w", flickr8k.root, "crawl")
            release = build_the_optimum(flickr8k)
        finally:
            sandbox.terminate()
    assert release.manifest[["owner", "license"]].isna().all(axis=None)
    original = corpus(f"flickr8k/images/{release.manifest['photo_id'][0]}.jpg")
    assert release.files[0].read_bytes() == original.read_bytes()
