"""The web application."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import FastAPI

from aspects_db.workspace import Workspace


@contextmanager
def open_app(root: Path, on_approval: Callable[[], None] | None) -> Iterator[FastAPI]:
    Workspace.open(root)
    yield FastAPI(openapi_url=None)
