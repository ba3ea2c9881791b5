"""Finding the lexicon's pairs in running text."""

from collections.abc import Container, Iterable, Iterator, Mapping

import regex
from pluralizer import Pluralizer

from aspects_db.spec.words import WORD, clean_tag, spelling

MAX_TEXT = 10_000  # characters. What comes after them is neither stored nor read

# Words, and the punctuation that parts them. A hyphen inside a word parts nothing.
_TOKEN = regex.compile(WORD + r"|[^\w\s-]|(?<!\w)-|-(?!\w)|\n")
_LINKS = {"and", "&", ",", "/"}
_UNITS_OF_AGE = {unit + s for unit in ("day", "week", "month", "year", "yr") for s in ("", "s")}
_BETWEEN_NOT_AND_ADJECTIVE = {"a", "an", "so", "very", "too"}
_MOST_WORDS = 3  # in one adjective or noun
_LONGEST_RUN = 5

_ENGLISH = Pluralizer()  # type: ignore[no-untyped-call]
_ENGLISH.add_irregular_rule("lens", "lenses")


class PairFinder:
    """Finds a noun, singular or plural, after one or more of the lexicon's adjectives."""

    def __init__(self, adjectives: Iterable[str], nouns: Mapping[str, str]) -> None:
        """`nouns` holds each way to write a noun, in the singular, with the noun that it means."""
        self._adjectives = {clean_tag(word): word for word in adjectives}
        self._nouns = {clean_tag(form): nouns[name] for name in nouns for form in plurals(name)}
        self._nouns |= {clean_tag(name): noun for name, noun in nouns.items()}
        self._hashtags = {
            start + end: (adjective, noun)
            for start, adjective in self._adjectives.items()
            for end, noun in self._nouns.items()
        }

    def names_a_noun(self, text: str) -> bool:
        """Whether some adjective, in the lexicon or not, could give this text a pair."""
        words = _TOKEN.findall(spelling(text[:MAX_TEXT]))
        ends = range(1, len(words) + 1)
        return not self._hashtags.keys().isdisjoint(words) or any(
            any(_ending_at(words, end, self._nouns)) for end in ends
        )

    def pairs_in(self, text: str) -> set[tuple[str, str]]:
        """Its adjectives and nouns: big dog and old dog for "two big old dogs".

        This is called on every stored text, most of which hold no pair.
        """
        words = _TOKEN.findall(spelling(text[:MAX_TEXT]))
        found = {self._hashtags[word] for word in words if word in self._hashtags}
        for end in range(2, len(words) + 1):
            for noun, start in _ending_at(words, end, self._nouns):
                for adjective in self._run_before(words, start):
                    found.add((self._adjectives[adjective], self._nouns[noun]))
        return found

    def _run_before(self, words: list[str], end: int) -> Iterator[str]:
        """The adjectives of "black and white dog": both, so that it counts for neither side."""
        for _ in range(_LONGEST_RUN):
            matches = list(_ending_at(words, end, self._adjectives))
            if not matches:
                return
            adjective, end = matches[-1]
            if not _is_cancelled(adjective, words[max(end - 3, 0) : end]):
                yield adjective
            if end and words[end - 1] in _LINKS:
                end -= 1


def _ending_at(words: list[str], end: int, known: Container[str]) -> Iterator[tuple[str, int]]:
    """The known terms whose last word comes just before `end`, each with its start."""
    term = ""
    for start in range(end - 1, max(end - _MOST_WORDS, 0) - 1, -1):
        if (term := words[start] + term) in known:
            yield term, start


def _is_cancelled(adjective: str, before: list[str]) -> bool:
    """Neither "a two year old girl" nor "not a happy dog" holds a pair."""
    if adjective == "old" and before and before[-1] in _UNITS_OF_AGE:
        return True
    return [word for word in before if word not in _BETWEEN_NOT_AND_ADJECTIVE][-1:] == ["not"]


def plurals(noun: str) -> list[str]:
    """The usual plural, and a regular one that is also in use: "fish" and "fishes"."""
    regular = (form for form in (f"{noun}s", f"{noun}es") if _ENGLISH.singular(form) == noun)
    return [_ENGLISH.plural(noun), *regular]
