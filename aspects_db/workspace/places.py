"""The places outside a workspace to which its images have gone, for a takedown to find."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aspects_db.settings import without_secrets

PLACES_FILE = ".places"


class Place(NamedTuple):
    place: str
    release: str | None = None  # of an export. Any other place is a store


def read_places(root: Path) -> list[Place]:
    places = []
    with suppress(FileNotFoundError):
        for line in (root / PLACES_FILE).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a line that a kill cut short
                places.append(Place(**json.loads(line)))
    return places


def note_place(root: Path, place: Path | str, release: str | None = None) -> None:
    """A workspace that is read-only, or on another machine than this worker, goes without."""
    entry = Place(without_secrets(place) if isinstance(place, str) else str(place), release)
    with suppress(OSError):
        if entry not in read_places(root):
            with (root / PLACES_FILE).open("a") as file:
                file.write(f"\n{json.dumps(entry._asdict())}")
