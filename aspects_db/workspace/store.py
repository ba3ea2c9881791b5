"""Images, keyed by the SHA-256 of their bytes."""

from dataclasses import dataclass
from pathlib import Path

from aspects_db.workspace.files import write_atomically


@dataclass(frozen=True)
class ImageStore:
    root: Path

    def put(self, sha256: str, data: bytes) -> None:
        write_atomically(self._path(sha256), data)

    def get(self, sha256: str) -> bytes:
        return self._path(sha256).read_bytes()

    def has(self, sha256: str) -> bool:
        return self._path(sha256).exists()

    def delete(self, sha256: str) -> None:
        self._path(sha256).unlink(missing_ok=True)

    def _path(self, sha256: str) -> Path:
        return self.root.joinpath(sha256[:2], f"{sha256}.jpg")
