"""What a word can be, from an English dictionary and the lexicon's own words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from pluralizer import Pluralizer

from aspects_db.pipeline.rules.language import english

_MOST_REMEMBERED = 50_000
_ENDINGS = ("ing", "ed", "less")  # English, though a dictionary lists few such adjectives

_PLURALIZER = Pluralizer()  # type: ignore[no-untyped-call]
_PLURALIZER.add_irregular_rule("lens", "lenses")


def plurals(noun: str) -> list[str]:
    """The usual plural, and a regular one that is also in use: "fish" and "fishes"."""
    regular = (form for form in (f"{noun}s", f"{noun}es") if _PLURALIZER.singular(form) == noun)
    return [_PLURALIZER.plural(noun), *regular]


class Role(Enum):
    """What a word most likely is when it stands before a noun."""

    BOUNDARY = auto()  # punctuation or a function word
    LINK = auto()
    NUMBER = auto()
    ADVERB = auto()
    ADJECTIVE = auto()
    PARTICIPLE = auto()
    VERB = auto()
    NOUN = auto()
    UNKNOWN = auto()  # mostly names: "Asian", "Nike"


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    role: Role
    noun: str | None = None  # its singular, if it can be a noun
    verb: str | None = None  # its plain form, if it can be a verb
    can_be_adverb: bool = False

    @property
    def is_plural(self) -> bool:
        return self.text == "people" or not (self.noun is None or self.text.endswith(self.noun))


class Vocabulary(dict[str, Word]):
    """Looks a word up on first use."""

    def __init__(self, adjectives: Collection[str], singulars: Mapping[str, str]) -> None:
        """`singulars` holds each form of the lexicon's nouns, with its singular."""
        self._adjectives, self._singulars = adjectives, singulars

    def is_english(self) -> bool:
        """Whether the dictionary knows most adjectives. The nouns can make up for rare ones."""
        nouns = _share_known(set(self._singulars.values()), "NOUN")
        return _share_known(self._adjectives, "ADJ") + max(nouns, 0.5) > 1

    def __missing__(self, text: str) -> Word:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        word = self[text] = self._look_up(text)
        return word

    def _look_up(self, text: str) -> Word:
        if text in english.LINKS:
            return Word(text, Role.LINK)
        if text in english.FUNCTION_WORDS or not text[:1].isalnum():
            return Word(text, Role.BOUNDARY)
        if (text in english.DEGREES or text in english.DENIALS) and text not in self._adjectives:
            return Word(text, Role.ADVERB)
        if "-" in text:  # "dark-haired", "t-shirt"
            last = self[text.rpartition("-")[2]]
            return Word(text, Role.ADJECTIVE, last.noun, last.verb)
        uses = _uses(text)
        noun, verb = self._singulars.get(text, uses.get("NOUN")), uses.get("VERB")
        if text in english.NOUNS:
            noun, verb, uses = text, None, {"ADJ": text} if text in english.SHADES else {}
        if text in self._adjectives or text in english.COLOURS:
            return Word(text, Role.ADJECTIVE, self._singulars.get(text), verb)
        if text in self._singulars:
            role = Role.NOUN
        elif "ADJ" in uses:
            role = Role.ADJECTIVE
        elif (verb not in (None, text) and text[-1] != "s") or _is_activity(text):
            role = Role.PARTICIPLE
        elif noun:
            role = Role.NOUN
        elif verb:
            role = Role.VERB
        elif "ADV" in uses:
            role = Role.ADVERB
        else:
            role = Role.NUMBER if text.isdigit() else Role.UNKNOWN
        return Word(text, role, noun, verb, "ADV" in uses)


def _is_activity(text: str) -> bool:
    """The dictionary has "parasailing" as a noun alone."""
    return text.endswith("ing") and len(text) > len("earring") and text not in english.NOUNS


def _share_known(terms: Collection[str], part_of_speech: str) -> float:
    words = [term.split()[-1] for term in terms]
    known = sum(part_of_speech in _uses(word) or word.endswith(_ENDINGS) for word in words)
    return known / max(len(words), 1)


@lru_cache(_MOST_REMEMBERED)
def _uses(word: str) -> dict[str, str]:
    """Each part of speech that the word can be, with its plain form as that."""
    import lemminflect  # which imports spaCy where that is installed

    return {part: lemmas[0] for part, lemmas in lemminflect.getAllLemmas(word).items()}
