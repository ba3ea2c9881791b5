"""Vectors by checksum, in shard files that are written once and never changed.

Any number of processes can add shards at once, and a kill loses only the one being computed.
"""

import io
import logging
import os
import uuid
import zipfile
from collections.abc import Collection, Iterator, Sequence

import fsspec
import numpy as np
import platformdirs
from numpy.typing import NDArray

from aspects_db.errors import AspectsDbError, BadInput

Features = NDArray[np.float32]

_FORMAT = "features-1"
_log = logging.getLogger(__name__)


class VectorCache:
    def __init__(self, shelf: str) -> None:
        url = os.environ.get("ASPECTS_DB_CACHE_URL") or platformdirs.user_cache_dir("aspects-db")
        try:
            self._files, root = fsspec.url_to_fs(url)
        except (ValueError, ImportError) as error:
            raise BadInput(f"ASPECTS_DB_CACHE_URL cannot be opened: {error}") from None
        self._folder = f"{root.rstrip('/')}/{_FORMAT}/{shelf}"

    def read(self, checksums: Collection[str]) -> Iterator[tuple[list[str], Features]]:
        """Shard by shard, the wanted checksums that it holds and their vectors."""
        wanted = set(checksums)
        self._files.invalidate_cache(self._folder)
        # Sorted, so that of two processes' vectors for one image the same one always wins.
        for path in sorted(self._files.find(self._folder)):
            if not wanted:
                return
            if not path.endswith(".npz"):
                continue
            try:
                with self._files.open(path) as file, np.load(file) as shard:
                    held = shard["checksums"].astype(str).tolist()
                    rows = [row for row, checksum in enumerate(held) if checksum in wanted]
                    if not rows:
                        continue
                    vectors = shard["vectors"][rows]
            except (zipfile.BadZipFile, OSError, ValueError, LookupError, EOFError):
                _log.warning("Skipping the unreadable cache file %s. It can be deleted.", path)
                continue
            found = [held[row] for row in rows]
            wanted.difference_update(found)
            yield found, vectors

    def add(self, checksums: Sequence[str], vectors: Features) -> None:
        content = io.BytesIO()
        np.savez(content, checksums=np.array(checksums, "S64"), vectors=vectors)
        stem = f"{self._folder}/{uuid.uuid4().hex}"
        try:
            self._files.makedirs(self._folder, exist_ok=True)
            self._files.pipe_file(f"{stem}.part", content.getvalue())
            self._files.mv(f"{stem}.part", f"{stem}.npz")
        except OSError as error:
            raise AspectsDbError(
                f"The feature cache cannot be written: {error}. "
                "Set ASPECTS_DB_CACHE_URL to a folder with room."
            ) from None
