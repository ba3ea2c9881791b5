"""What tests of every stage share."""

import os
import resource
import socket
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from aspects_db.cli import main

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "aspects_db"]

SPEC = """
[nouns]
animals = ["dog", "cat"]

[aspects.age]
left = ["young", "new"]
right = ["old"]

[aspects.size]
left = ["small", "tiny"]
right = ["big"]

[thesaurus]
rounds = 0

[crawl]
calls_per_hour = 1000000
downloads_per_second = 100000

[filters]
pair_min = 2
polarity_min = 3
noun_min_images = 6
noun_min_aspects = 1
aspect_min = 3
"""


def require(present, reason):
    """Skip a test that lacks something from outside the project; in CI, fail it."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def corpus(name):
    """A path in the real data, which is not ours to redistribute and lies beside the checkout."""
    path = ROOT.parent / "shared" / "corpus" / name
    require(path.exists(), f"needs the real data in ../shared/corpus/{name}")
    return path


def cli(*arguments, status=0):
    """Run a command in this process, and check its exit status."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def eventually(check, seconds=240):
    """The first true result of `check`. The deadline only ends a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


@contextmanager
def full_disk(room):
    """A limit on file size fails a write as a full disk does. Python would cut bytecode short."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with patch.object(sys, "dont_write_bytecode", True):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
