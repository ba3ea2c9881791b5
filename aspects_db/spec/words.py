"""The forms in which words and tags are compared."""

import re
import unicodedata

_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def clean_tag(text: str) -> str:
    """Flickr's clean form: lower case, letters and digits only. "Old-Dog" is "olddog"."""
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFC", text).lower())


def plain_word(text: str) -> str:
    """A word as it is shown and stored: lower case, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


def cell_name(noun: str, aspect: str) -> str:
    return f"{noun}/{aspect}"
