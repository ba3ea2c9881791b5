"""Reading a licence as people write it: Flickr's id, a name or a URL."""

import re
from contextlib import suppress
from functools import lru_cache

from aspects_db.pipeline.rules.licenses import LICENSES

_ABBREVIATIONS = {
    "creativecommons": "cc",
    "attribution": "by",
    "noncommercial": "nc",
    "noderivatives": "nd",
    "noderivs": "nd",
    "sharealike": "sa",
}
_FILLER = re.compile(r"^https?(www)?|(deed|legalcode).*|licen[cs]e|generic|international|universal")


def _key(text: str) -> str:
    key = _FILLER.sub("", re.sub(r"[\W_]+", "", text.lower()))
    for word, short in _ABBREVIATIONS.items():
        key = key.replace(word, short)
    return key.removeprefix("cc")


_IDS = {
    _key(spelling): number
    for number, license in LICENSES.items()
    for spelling in license
    if spelling
} | {"publicdomaindedicationcc0": 9, "0": 9, "publicdomainmark": 10}


@lru_cache(maxsize=1024)
def license_id(text: str) -> int | None:
    """Flickr's id, or None for a licence that Flickr does not offer or that lacks its version."""
    with suppress(ValueError):
        number = float(text.replace(",", "."))
        return int(number) if number in LICENSES else None
    if re.fullmatch(r"attribution[a-z-]* license", text.lower()):
        text += " 2.0"  # Flickr's own names, from when it offered no other version
    return _IDS.get(_key(text)) if re.search("[a-zA-Z]", text) else None
