"""Turning what a file holds into clean tags."""

import re
import unicodedata

_BETWEEN_TAGS = re.compile(r"[,;|\n\r#]")
_NOT_IN_TAGS = re.compile(r"[^\w,]+|_+")


def clean_tags(text: str) -> frozenset[str]:
    """The clean form of each tag in a comma-separated list. One pass is much the quickest."""
    tags = _NOT_IN_TAGS.sub("", unicodedata.normalize("NFC", text).lower()).split(",")
    return frozenset(filter(None, tags))


def listed_tags(text: str, *, spaces: bool = False) -> frozenset[str]:
    """The clean tags of a table's cell. With `spaces`, a space also ends a tag."""
    return clean_tags(_BETWEEN_TAGS.sub(",", ",".join(text.split()) if spaces else text))
