"""An export's way into a folder."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from aspects_db.errors import AspectsDbError, BadInput

_UNFINISHED = ".unfinished-export"


class Destination:
    """Files are written out of sight, and appear together once `writing` ends well."""

    def __init__(self, out: Path) -> None:
        self._name = out
        self._out = out.resolve()
        # A folder that exists may be a mount point, or a shell's, so it is filled and not replaced.
        self._scratch = (
            self._out / _UNFINISHED
            if self._out.is_dir()
            else self._out.with_name(f".{self._out.name}{_UNFINISHED}")
        )
        self._new = os.fspath(self._scratch / "new")

    def read(self, name: str) -> bytes | None:
        """A file of what is there now."""
        path = self._out / name
        return path.read_bytes() if path.is_file() else None

    def entries(self) -> list[str]:
        """What is there now. Hidden files, such as a repository's, are neither seen nor touched."""
        if not self._out.exists():
            return []
        if not self._out.is_dir():
            raise BadInput(f"{self._name} is a file. An export needs a folder: name a new one.")
        if (self._scratch / "old").exists():  # killed while swapping, so all of this is ours
            return []
        return sorted(path.name for path in self._out.iterdir() if not path.name.startswith("."))

    def create(self, name: str) -> BinaryIO:
        """A new file. Any thread may ask for one."""
        path = f"{self._new}/{name}"  # pathlib would take a tenth of a large export's time
        try:
            return open(path, "wb", buffering=1 << 16)  # noqa: PTH123
        except FileNotFoundError:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            return Path(path).open("wb")

    @contextmanager
    def writing(self, replaces: Collection[str], marker: str) -> Iterator[None]:
        """Of the entries in `replaces`, `marker` is the first to go and the last to arrive."""
        self._scratch.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._scratch / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise AspectsDbError(f"Another export is writing {self._name}.") from None
        try:
            shutil.rmtree(self._new, ignore_errors=True)  # what a killed export left
            yield
            self._reveal(replaces, marker)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise AspectsDbError(
                f"Could not export to {self._name}: {place}{error.strerror or error}. "
                "The unfinished export has been removed."
            ) from None
        finally:
            for part in ("new", "old"):
                shutil.rmtree(self._scratch / part, ignore_errors=True)
            lock.release()
            (self._scratch / "lock").unlink(missing_ok=True)
            with suppress(OSError):
                self._scratch.rmdir()

    def _reveal(self, replaces: Collection[str], marker: str) -> None:
        new, old = Path(self._new), self._scratch / "old"
        if not self._out.exists():
            new.rename(self._out)
            return
        shutil.rmtree(old, ignore_errors=True)
        old.mkdir()
        going = [name for name in replaces if os.path.lexists(self._out / name)]
        coming = [path.name for path in new.iterdir()]
        moves = [(self._out / name, old / name) for name in sorted(going, key=marker.__ne__)]
        moves += [(new / name, self._out / name) for name in sorted(coming, key=marker.__eq__)]
        with ExitStack() as undo:
            for here, there in moves:
                here.rename(there)
                undo.callback(there.rename, here)
            undo.pop_all()
