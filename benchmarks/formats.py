"""Whether Flickr8k gives the same release in each format as from its table.

    python -m benchmarks.formats

Formats of captions are set beside the table's captions, and the others beside its tags. A release
draws by source and id, so those are made the table's wherever the format allows.
"""

import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from aspects_db.workspace import Workspace
from tests.importing import writers
from tests.importing.test_formats import pairs_by_image
from tests.photos import release
from tests.support import cli, corpus


def main() -> None:
    shots = writers.flickr8k(source := corpus("flickr8k"))
    for column, kinds in ("caption", writers.CAPTIONED), ("tags", writers.TAGGED):
        first = None
        for name, write in {"table": partial(writers.table, column=column), **kinds}.items():
            with tempfile.TemporaryDirectory() as folder:
                spec = (source / "aspects.toml").read_text()
                workspace = Workspace.create(Path(folder, "workspace"), spec)
                same_ids = ["--source", "flickr"] * (name != "flickr-export")
                cli("-w", workspace.root, "import", *write(Path(folder, "in"), shots), *same_ids)
                pairs, manifest = pairs_by_image(workspace), release(workspace).manifest
            cells = Counter(zip(manifest["noun"], manifest["aspect"], strict=True))
            found = {
                "pairs": pairs,
                "cells": set(cells),
                "sizes": cells,
                "images": set(manifest["sha256"]),
            }
            first = first or found
            same = ", ".join(key for key in found if found[key] == first[key])
            print(
                f"{column}, {name}: {len(cells)} cells, {len(manifest):,} images. Same: {same}.",
                flush=True,
            )


if __name__ == "__main__":
    main()
