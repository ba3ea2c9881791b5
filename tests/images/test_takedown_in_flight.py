"""A takedown that comes while its photo is being fetched."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from aspects_db.db.downloads import Problem
from aspects_db.pipeline.images import fetch_images
from aspects_db.workspace.store import LocalStore
from tests.images.support import files, right, saved
from tests.support import cli


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_file_stored_after_the_purge_is_removed(workspace, host, monkeypatch, interrupted):
    _, rows = host(workspace, 2)
    doomed, put = right([1])[1].sha256, LocalStore.put
    storing, purged = threading.Event(), threading.Event()

    def put_late(store, sha256, data):
        if sha256 == doomed:
            storing.set()
            purged.wait(120)
        put(store, sha256, data)

    def progress(*_):
        if interrupted and storing.is_set():
            raise KeyboardInterrupt

    monkeypatch.setattr(LocalStore, "put", put_late)
    with ThreadPoolExecutor() as pool, suppress(KeyboardInterrupt):
        fetched = pool.submit(fetch_images, workspace, rows, progress)
        storing.wait(120)
        cli("-w", workspace.root, "takedown", "--photo", "1")
        purged.set()
        assert fetched.result()[1] == Problem.TAKEN_DOWN
    assert saved(workspace)[1] == Problem.TAKEN_DOWN
    assert f"{doomed}.jpg" not in files(workspace)
