"""Turning what a file holds into clean tags."""

import re
import unicodedata
from collections.abc import Container

_BETWEEN_TAGS = re.compile(r"[,;|\n\r#]")
_NOT_IN_TAGS = re.compile(r"[^\w,]+|_+")
_PHRASE_END = re.compile(r"[^\w\s'\u2019-]+|\s-+\s|--|[\r\n]")
_POSSESSIVE = re.compile(r"['\u2019]s\b")
_WORD = re.compile(r"[^\W_]+")
_LONGEST_PAIR = 4  # words, since an adjective or a noun may have two

_IRREGULAR_PLURALS = {
    "children": "child",
    "feet": "foot",
    "geese": "goose",
    "mice": "mouse",
    "people": "person",
    "teeth": "tooth",
}
_PLURAL_ENDINGS = {"s": "", "es": "", "ies": "y", "ves": "f", "ives": "ife", "men": "man"}


def clean_tags(text: str) -> frozenset[str]:
    """The clean form of each tag in a comma-separated list. One pass is much the quickest."""
    tags = _NOT_IN_TAGS.sub("", unicodedata.normalize("NFC", text).lower()).split(",")
    return frozenset(filter(None, tags))


def listed_tags(text: str, *, spaces: bool = False) -> frozenset[str]:
    """The clean tags of a table's cell. With `spaces`, a space also ends a tag."""
    return clean_tags(_BETWEEN_TAGS.sub(",", ",".join(text.split()) if spaces else text))


def pairs_in_text(text: str, pairs: Container[str]) -> frozenset[str]:
    """The pairs' tags that stand in a caption as neighbouring words. The noun may be plural."""
    found = set()
    plain = _POSSESSIVE.sub(",", unicodedata.normalize("NFC", text).lower())
    for phrase in _PHRASE_END.split(plain):
        words = _WORD.findall(phrase)
        for end, word in enumerate(words):
            for tag in _singulars(word):
                for before in reversed(words[max(end - _LONGEST_PAIR + 1, 0) : end]):
                    if (tag := before + tag) in pairs:
                        found.add(tag)
    return frozenset(found)


def _singulars(word: str) -> list[str]:
    """The word, and whatever it could be the plural of."""
    if word in _IRREGULAR_PLURALS:
        return [word, _IRREGULAR_PLURALS[word]]
    return [word] + [
        word.removesuffix(plural) + singular
        for plural, singular in _PLURAL_ENDINGS.items()
        if word.endswith(plural)
    ]
