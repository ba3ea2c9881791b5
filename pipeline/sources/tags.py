"""Turning what a file holds into clean tags."""

import re
import unicodedata

# NumPy prints a list with nothing but spaces between the quoted items: ['park' 'old dog'].
_BETWEEN_ITEMS = re.compile(r"""[,;|\n\r]|['"] +['"]""")
_NOT_IN_TAGS = re.compile(r"[^\w,]+|_+")


def clean_tags(text: str) -> frozenset[str]:
    """The clean form of each tag in a comma-separated list. One pass is much the quickest."""
    tags = _NOT_IN_TAGS.sub("", unicodedata.normalize("NFC", text).lower()).split(",")
    return frozenset(filter(None, tags))


def split_list(text: str) -> list[str]:
    return [item for part in _BETWEEN_ITEMS.split(text) if (item := part.strip())]


def listed_tags(text: str, *, spaces: bool = False) -> frozenset[str]:
    """The clean tags of a table's cell. With `spaces`, a space also ends a tag."""
    text = ",".join(text.split()) if spaces else text
    return clean_tags(_BETWEEN_ITEMS.sub(",", text).replace("#", ","))
