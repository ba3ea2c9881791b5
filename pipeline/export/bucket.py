"""An export's way into object storage, which cannot rename a folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

from aspects_db.errors import AspectsDbError
from aspects_db.workspace.remote import RemoteFolder

_UNFINISHED = ".unfinished-export"


class BucketDestination:
    """Files are written in place. A hidden flag says that what is there is ours, and unfinished."""

    def __init__(self, url: str) -> None:
        self._folder = RemoteFolder(url)
        self._created: set[str] = set()

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._folder.read(name)
        return None

    def entries(self) -> list[str]:
        if self.is_unfinished():
            return []
        with self._folder.explained(), suppress(FileNotFoundError):
            paths = self._folder.files.ls(self._folder.root, detail=False)
            names = (path.removeprefix(self._folder.root).strip("/") for path in paths)
            return sorted(name for name in names if name and not name.startswith("."))
        return []

    def files(self) -> Iterator[str]:
        return iter(self._folder.sizes())

    def is_unfinished(self) -> bool:
        return self._folder.exists(_UNFINISHED)

    def write(self, name: str, data: bytes) -> None:
        self._folder.write(name, data)

    def remove(self, names: list[str]) -> None:
        if names:
            with self._folder.explained():
                self._folder.files.rm([f"{self._folder.root}/{name}" for name in names])

    def create(self, name: str) -> BinaryIO:
        self._created.add(name)
        return cast(BinaryIO, self._folder.files.open(f"{self._folder.root}/{name}", "wb"))

    @contextmanager
    def writing(self, replaces: Callable[[str], bool], marker: str) -> Iterator[None]:
        """The caller writes `marker` last."""
        self._folder.write(_UNFINISHED, b"")
        self._folder.delete(marker)
        self.remove(list(filter(replaces, self.files())))
        try:
            with self._folder.explained():
                yield
            if not self._created.issubset(self.files()):  # a takedown clears an unfinished export
                raise AspectsDbError(f"Files left {self._folder.name} meanwhile. Export it again.")
        except AspectsDbError:
            with suppress(AspectsDbError):  # what it has written may just have been taken down
                self.remove(sorted(self._created.intersection(self.files()), key=marker.__ne__))
            raise
        self._folder.delete(_UNFINISHED)
