"""Looking for a picture in every file, with none of the code that takes it down."""

import hashlib
import os
from pathlib import Path

import imagehash
from PIL import Image

TILE = 129, 98


def every_file(*roots):
    for root in roots:
        for parent, _, names in os.walk(root, followlinks=True):
            yield from (Path(parent, name) for name in names if Path(parent, name).is_file())


def traces(pictures, *roots):
    """The files that have these JPEGs or their start, show them, link to them, or describe them."""
    originals = [Path(file).read_bytes() for file in pictures]
    pieces = [data[len(data) // 3 :][:48] for data in originals]
    checksums = [hashlib.sha256(data).hexdigest().encode() for data in originals]
    hashes = [imagehash.phash(Image.open(file)) for file in pictures]
    found = []
    for file in every_file(*roots):
        data = file.read_bytes()
        wanted = pieces + checksums * (file.suffix in (".npz", ".html", ".part"))
        shown = _tiles(file) if file.name.startswith("cell-") else []
        if any(one in data for one in wanted) or any(a - b <= 4 for a in shown for b in hashes):
            found.append(file)
    return found


def _tiles(file):
    sheet, (width, height) = Image.open(file), TILE
    return [
        imagehash.phash(sheet.crop((x + 2, y + 2, x + width - 2, y + height - 2)))
        for x in range(0, sheet.width, width)
        for y in range(0, sheet.height, height)
    ]
