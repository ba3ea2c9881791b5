"""Whether people use a word, by pyspellchecker's counts from film subtitles."""

import re
from collections.abc import Mapping
from functools import cache

# The list gives 50 to each word that is in a dictionary but hardly in the subtitles.
_MIN_COUNT = 51
_BRITISH = re.compile(r"(?<=\w\wo)u(?=r)|(?<=\w\wi)s(?=ed$|ing$)")


def is_rare(word: str) -> bool:
    """The counts have American spellings and no hyphens, so a compound goes by its parts."""
    return any(
        max(_counts().get(spelling, 0) for spelling in (part, _american(part))) < _MIN_COUNT
        for part in word.split("-")
    )


def _american(word: str) -> str:
    return _BRITISH.sub(lambda letter: "z" if letter[0] == "s" else "", word)


@cache
def _counts() -> Mapping[str, int]:
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary
