"""Features of images in a store. The extractors read files, and a store need not be a folder."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from aspects_db.pipeline.features.cache import Features
from aspects_db.pipeline.features.extraction import extract_features
from aspects_db.workspace import ImageStore
from aspects_db.workspace.files import write_file


def extract_stored(name: str, store: ImageStore, checksums: Iterable[str]) -> Features:
    """They are all copied to a temporary folder first, so ask for few at a time."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{checksum}.jpg") for checksum in checksums]
        for file in files:
            write_file(file, store.get(file.stem))
        return extract_features(name, files)
