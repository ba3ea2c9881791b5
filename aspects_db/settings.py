"""Secrets and addresses: from the environment, or else from a workspace's .env."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from aspects_db.errors import BadInput

DATABASE_URL, IMAGES_URL = "ASPECTS_DB_DATABASE_URL", "ASPECTS_DB_IMAGES_URL"
CACHE_URL, DASK_ADDRESS = "ASPECTS_DB_CACHE_URL", "ASPECTS_DB_DASK_ADDRESS"
DEVICE = "ASPECTS_DB_DEVICE"
COMMONS_CONTACT = "COMMONS_CONTACT"

_fixed: ContextVar[Mapping[str, str | None] | None] = ContextVar("settings", default=None)
_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


def setting(name: str, folder: Path | None = None) -> str | None:
    """Stages that need no workspace give no folder, and get that of `settings_of`."""
    if name in (fixed := _fixed.get() or {}):
        return fixed[name]
    if not (value := os.environ.get(name)) and (folder := folder or _folder.get()):
        from dotenv import dotenv_values  # the command line imports this module, and must be quick

        with _utf_8(folder / ".env") as path:
            value = dotenv_values(path, encoding="utf-8-sig").get(name)
    return (value or "").strip() or None


def store_setting(name: str, value: str, folder: Path) -> None:
    """In the workspace's .env, whose other lines stay."""
    from dotenv import set_key

    with _utf_8(folder / ".env") as path:
        set_key(path, name, value)


@contextmanager
def _utf_8(path: Path) -> Iterator[Path]:
    try:
        yield path
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8. Save it again as UTF-8.") from None


@contextmanager
def settings_of(folder: Path) -> Iterator[None]:
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


@contextmanager
def fixed_settings(values: Mapping[str, str | None]) -> Iterator[None]:
    """For a worker, which must use the same database and store as whoever sent it the work."""
    token = _fixed.set(values)
    try:
        yield
    finally:
        _fixed.reset(token)


def without_secrets(url: str) -> str:
    """An address as a message may show it. It need not be well formed."""
    if url.startswith(("/", ".")):  # a path
        return url
    return re.sub(r"^(\w[\w+.-]*://)?.*@", r"\1", url, flags=re.DOTALL).partition("?")[0]
