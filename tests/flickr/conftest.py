from contextlib import ExitStack

import pytest
import tenacity

from aspects_db.pipeline.sources.flickr import client
from aspects_db.sandbox import Quirks, Sandbox


@pytest.fixture(autouse=True)
def _quick_and_local(monkeypatch):
    monkeypatch.setenv("FLICKR_API_URL", "http://127.0.0.1:1/not-set-by-this-test")
    monkeypatch.setattr(client, "BACK_OFF", tenacity.wait_none())


@pytest.fixture
def serve(monkeypatch):
    """Start a sandbox and point the settings at it."""
    with ExitStack() as running:

        def start(photos=(), quirks=None, **options):
            sandbox = running.enter_context(Sandbox(photos, quirks or Quirks(), **options))
            for name, value in sandbox.environment.items():
                monkeypatch.setenv(name, value)
            return sandbox

        yield start
