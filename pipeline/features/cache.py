"""Vectors by checksum, in shard files that are written once and never changed.

Any number of processes can add shards at once, and a kill loses only the one being computed.
"""

import io
import logging
import uuid
import zipfile
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import platformdirs
from numpy.typing import NDArray

from aspects_db.errors import AspectsDbError, BadInput
from aspects_db.settings import CACHE_URL, setting
from aspects_db.workspace.remote import RemoteFolder, stored_at

Features = NDArray[np.float32]

_FORMAT = "features-1"
_log = logging.getLogger(__name__)


class VectorCache:
    def __init__(self, model: str) -> None:
        url = setting(CACHE_URL) or stored_at("cache") or platformdirs.user_cache_dir("aspects-db")
        try:
            self._place = RemoteFolder(str(url))
        except BadInput as error:
            raise BadInput(f"The feature cache ({CACHE_URL}): {error}") from None
        self._files, self._folder = self._place.files, f"{self._place.root}/{_FORMAT}/{model}"

    def read(self, checksums: Collection[str]) -> Iterator[tuple[list[str], Features]]:
        """Shard by shard, the wanted checksums that it holds and their vectors."""
        wanted = set(checksums)
        with self._place.explained():
            paths = self._files.find(self._folder)
        # Sorted, so that of two processes' vectors for one image the same one always wins.
        for path in sorted(paths):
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
            with self._place.explained():
                self._files.makedirs(self._folder, exist_ok=True)
                self._files.pipe_file(f"{stem}.part", content.getvalue())
                self._files.mv(f"{stem}.part", f"{stem}.npz")
        except AspectsDbError as error:
            advice = f"Set {CACHE_URL} to move the feature cache."
            raise AspectsDbError(f"{error} {advice}") from None
