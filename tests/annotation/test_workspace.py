import json
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from aspects_db.db.photos import Photo
from aspects_db.pipeline.annotation.model import load_model
from tests.photos import add_photos, store
from tests.support import COMMAND, cli


@pytest.fixture
def served(scenes, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=scenes)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def training(workspace, scenes, english):
    cli("-w", workspace.root, "import", scenes / "train.csv")
    out = ["--out", workspace.root / "model"]
    return ["-w", workspace.root, "annotate", "train", "--concepts", scenes / "concepts.txt", *out]


def test_it_learns_from_the_usable_photos(workspace, scenes, served, training, tmp_path):
    tags, file = frozenset({"dog"}), str(scenes / "dev0.png")
    remote = [Photo("table", f"far{n}", tags, image_url=f"{served}/dev{n}.png") for n in (1, 2, 3)]
    store(workspace, [*remote, Photo("table", "reserved", tags, license=0, file=file)])
    add_photos(workspace, {"dog": 2})
    cli("-w", workspace.root, "takedown", "--photo", "0")
    result = cli(*training, "--any-language", "--download", 1)
    assert "on 302 images" in result.stdout
    assert "Leaving out 2 photos that are not downloaded" in result.stderr
    cli("annotate", "run", workspace.root / "model", scenes / "dev.csv", "--out", tmp_path / "run")
    result = cli("annotate", "score", tmp_path / "run", scenes / "dev.csv", "--json")
    assert json.loads(result.stdout)["map_samples"] > 0.9


def test_an_empty_workspace_says_what_to_do(workspace, scenes):
    flags = ["--concepts", scenes / "concepts.txt", "--out", workspace.root / "model"]
    result = cli("-w", workspace.root, "annotate", "train", *flags, status=2)
    assert "has no tagged photo with an image" in result.stderr


def test_the_flow_trains_against_a_real_prefect_server(workspace, training):
    flags = ["--flow", "--decision", "top", "--cut", "2"]
    done = subprocess.run([*COMMAND, *training, *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "fern" in done.stdout
    assert load_model(workspace.root / "model").header.decision.cuts == (2,)
