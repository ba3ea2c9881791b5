"""Turning a table's cell into clean tags."""

import re

from aspects_db.spec.words import clean_tags

# NumPy prints a list with nothing but spaces between the quoted items: ['park' 'old dog'].
_BETWEEN_ITEMS = re.compile(r"""[,;|\n\r]|['"] +['"]""")


def split_list(text: str) -> list[str]:
    return [item for part in _BETWEEN_ITEMS.split(text) if (item := part.strip())]


def listed_tags(text: str, *, spaces: bool = False) -> frozenset[str]:
    """The clean tags of a table's cell. With `spaces`, a space also ends a tag."""
    text = ",".join(text.split()) if spaces else text
    return clean_tags(_BETWEEN_ITEMS.sub(",", text).replace("#", ","))
