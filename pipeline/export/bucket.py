"""An export's way into object storage, which cannot rename a folder."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

from aspects_db.workspace.remote import RemoteFolder

_UNFINISHED = ".unfinished-export"


class BucketDestination:
    """Files are written in place. A hidden flag says that what is there is ours, and unfinished."""

    def __init__(self, url: str) -> None:
        self._folder = RemoteFolder(url)

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._folder.read(name)
        return None

    def entries(self) -> list[str]:
        if self._folder.exists(_UNFINISHED):
            return []
        with self._folder.explained(), suppress(FileNotFoundError):
            paths = self._folder.files.ls(self._folder.root, detail=False)
            names = (path.removeprefix(self._folder.root).strip("/") for path in paths)
            return sorted(name for name in names if name and not name.startswith("."))
        return []

    def create(self, name: str) -> BinaryIO:
        return cast(BinaryIO, self._folder.files.open(f"{self._folder.root}/{name}", "wb"))

    @contextmanager
    def writing(self, replaces: Collection[str], marker: str) -> Iterator[None]:
        """The caller writes `marker` last."""
        self._folder.write(_UNFINISHED, b"")
        for name in sorted(replaces, key=marker.__ne__):
            self._folder.delete(name)
        with self._folder.explained():
            yield
        self._folder.delete(_UNFINISHED)
