"""Which words of an English line describe a noun.

Every rule looks a bounded number of words away from the noun, so time is linear in the line.
"""

from collections.abc import Container, Iterator

from aspects_db.pipeline.rules.language import english
from aspects_db.pipeline.rules.language.vocabulary import Role, Word

_LONGEST_PHRASE = 12  # words and marks before a noun, or in a predicate
_FURTHEST_VERB = 14  # from its subject
_MOST_NOUNS_BETWEEN = 2  # "a red Nike soccer ball"

_EDGE = Word("", Role.BOUNDARY)
_NOUNS = (Role.NOUN, Role.UNKNOWN)
_CLAUSE_OPENERS = english.CONJUNCTIONS | {"", *'.!?;:|,"(-', "and", "but", "'s"}
_CLAUSE_ENDS = (
    english.CONJUNCTIONS
    | english.RELATIVES
    | {*".!?;:|", "but", "he", "she", "it", "they", "i", "we"}
)
_WORN = {"in", "wearing", "wears"}
_BEFORE_LONE_ADJECTIVES = _WORN | english.COPULAS


class Line:
    def __init__(self, words: list[Word], names: Container[str]) -> None:
        """`names` holds the words that open a proper name."""
        # No rule looks further than two words past one that it has accepted.
        self._words, self._names = [*words, _EDGE, _EDGE, _EDGE], names

    def describing(self, at: int) -> list[str]:
        """The words, mostly adjectives, that describe the noun at a position."""
        start = self._phrase_start(at)
        compound = self._words[at - 1].text, self._words[at].noun
        if compound in english.OTHER_THINGS or self._modifies_next(at, start):
            return []
        found = self._before(start, at) if start < at else self._shared(at)
        return found + self._after(at, start)

    def _modifies_next(self, at: int, start: int) -> bool:
        """Whether it is like the dog in "old dog collar", and not like that in "old dog runs"."""
        noun, word, then = self._words[at : at + 3]
        if word.text == "'s":
            return noun.text in english.CUSTOMERS
        if word.text in english.SUFFIXES:
            return then.role not in (Role.BOUNDARY, Role.LINK)
        if word.noun is None or word.role is Role.PARTICIPLE or word.can_be_adverb:
            return False
        if word.noun in english.PICTURES or word.noun in english.SAME_THING.get(noun.text, ()):
            return False
        if then.text in english.OBJECT_OPENERS:
            return False
        if word.verb is None:
            return True
        if noun.is_plural:
            return False
        opener = self._words[start - 1].text
        if word.verb != word.text:  # "runs" or "collars"
            return not (
                word.verb in english.ACTIONS
                or opener in english.SINGULAR_DETERMINERS
                or opener in _WORN
                or (noun.noun in english.PEOPLE and then.text not in ("", ".", "for"))
            )
        # "Run" or "collar". A plain verb needs a plural subject, unless the writer has slipped.
        if word.verb not in english.ACTIONS:
            return True
        if any(one.text in ("and", "with") or one.is_plural for one in self._near(start)):
            return False
        goes_on = then.text[:1].isalpha() and then.text not in ("of", "for")
        return opener in english.SINGULAR_DETERMINERS or not goes_on

    def _near(self, end: int) -> list[Word]:
        return self._words[max(end - _LONGEST_PHRASE, 0) : end]

    def _phrase_start(self, at: int) -> int:
        """Where the words that modify a noun begin: at "big" in "a big, wet pug dog"."""
        words, start, nouns = self._words, at, 0
        past_nouns = False  # they stand next to the noun, and adjectives before them
        while at - start < _LONGEST_PHRASE:
            word, right, left = words[start - 1], words[start], words[start - 2]
            if word.role is Role.BOUNDARY and word.text != "'s":
                break
            if length := self._unit_ending(start - 1):
                start -= length
                past_nouns = past_nouns or word.text != "'s"
                continue
            if word.role is Role.LINK:
                if start == at or right.role is Role.NOUN or not self._is_modifier(start - 2):
                    break
            elif word.role in _NOUNS:
                nouns += 1
                if word.role is Role.NOUN and (past_nouns or not _can_modify(word, words[at])):
                    break
                if nouns > _MOST_NOUNS_BETWEEN:
                    break
            elif word.role is Role.BOUNDARY or _is_verb_after(word, left):
                break
            elif word.verb in english.TRANSITIVE_ACTIONS and words[start - 3].text in _WORN:
                break  # "in red holding flowers"
            elif word.role is not Role.NUMBER and not (word.noun and not past_nouns):
                past_nouns = True
            start -= 1
        return start

    def _is_modifier(self, at: int) -> bool:
        """Whether a link after this word joins modifiers, and not phrases."""
        at -= self._words[at].text == ","  # "brown, black, and white"
        word, left = self._words[at], self._words[at - 1]
        if word.noun and left.role is Role.ADJECTIVE:  # "a red top and white hat"
            return False
        is_modifier = word.role in (Role.ADJECTIVE, Role.PARTICIPLE)
        return is_modifier and not _is_verb_after(word, left)

    def _unit_ending(self, end: int) -> int:
        """The length of a modifier such as "snow covered" or "two year old", or 0 for none."""
        word, left = self._words[end], self._words[end - 1]
        if word.text == "'s":
            return 2 if left.text in english.CUSTOMERS else 0
        if word.text in ("old", "young") and left.text in english.UNITS_OF_AGE:
            return 3 if end > 1 else 2
        is_shade = word.text in english.COLOURS and left.text in english.SHADES
        return 2 if is_shade or _is_suffix_of(word, left) else 0

    def _before(self, start: int, at: int) -> list[str]:
        words = self._words
        phrase, opener = words[start:at], words[start - 1].text
        if opener in _BEFORE_LONE_ADJECTIVES:
            phrase = _after_last_and(phrase)
        found = list(_meant(phrase, words[at], is_negated=self._is_negated(start)))
        # "A black and a brown dog"
        if (
            opener in english.SINGULAR_DETERMINERS
            and words[start - 2].text == "and"
            and words[start - 3].role is Role.ADJECTIVE
            and words[start - 4].text in english.SINGULAR_DETERMINERS
        ):
            found.append(words[start - 3].text)
        return [word for word in found if word not in self._names]

    def _is_negated(self, start: int) -> bool:
        """As in "not big", "not a big" and "not such a big"."""
        for word in reversed(self._near(start)):
            if word.text not in english.BETWEEN_NOT_AND_ADJECTIVE:
                return word.text in english.NEGATIONS
        return False

    def _shared(self, at: int) -> list[str]:
        """The women of "young men and women" are young."""
        noun, link, other = self._words[at], self._words[at - 1], self._words[at - 2]
        if link.text in ("and", "&") and (other.noun, noun.noun) in english.COUNTERPARTS:
            return self._before(self._phrase_start(at - 2), at - 2)
        return []

    def _after(self, at: int, start: int) -> list[str]:
        """Predicates: "the woman is happy", "a boy in a hat, smiling", "a dog that looks old"."""
        words = self._words
        after = at + 1 + (words[at + 1].text == ",")
        if words[after].text in english.RELATIVES and words[after + 1].text in english.COPULAS:
            return self._predicate(after + 2)
        if words[after].text == "one" and words[at].is_plural:  # "two dogs, one black, one brown"
            return self._predicate(after + 1)
        if self._is_subject(start):
            return list(self._of_subject(at))
        return []

    def _is_subject(self, start: int) -> bool:
        words, at = self._words, start - 1
        while words[at].text in english.DETERMINERS and words[at].text != "'s" and start - at < 3:
            at -= 1
        if words[at].text == "of":
            return words[at - 1].noun in english.GROUPS or words[at - 1].noun in english.PICTURES
        if words[at].text in (",", "and") and any(word.text in _WORN for word in self._near(at)):
            return False  # "a man in jeans and a shirt is happy"
        return words[at].text in _CLAUSE_OPENERS or words[at - 1].text == "there"

    def _of_subject(self, at: int) -> Iterator[str]:
        """Reads on through "in a red hat", until something else could be the subject."""
        words, has_verb, is_aside = self._words, False, False
        for here in range(at + 1, min(at + _FURTHEST_VERB, len(words) - 3)):
            left, word, right = words[here - 1 : here + 2]
            if word.text in _CLAUSE_ENDS or (word.text == "'s" and here == at + 1):
                return
            if word.text == ",":
                is_aside = not is_aside
            elif word.text in english.COPULAS and not has_verb:
                if is_aside and left.text != ",":  # "dog in a park, sky is blue"
                    return
                yield from self._predicate(here + 1)
                has_verb = word.text != "looking"
            elif word.noun in english.PEOPLE:
                if has_verb or "and" not in (left.text, words[here - 2].text):
                    return
            elif left.text == "and" and word.text in ("the", "my", "its") and here > at + 2:
                return
            elif word.verb and word.text.endswith("ing"):
                if left.text in (",", "and") or (left.noun and not has_verb):
                    yield from self._predicate(here)
            elif word.verb and left.role is Role.NOUN:
                has_verb |= word.role is Role.VERB or right.text in english.OBJECT_OPENERS
                has_verb |= word.text[-1] == "s" and (
                    word.verb in english.ACTIONS or here == at + 1
                )

    def _predicate(self, start: int) -> list[str]:
        words, end = self._words, start
        while end - start < _LONGEST_PHRASE and (
            words[end].role in (Role.ADJECTIVE, Role.PARTICIPLE, Role.ADVERB, Role.LINK)
            or words[end].text in ("not", "one", "two", "both", "all")
        ):
            end += 1
            last, then = words[end - 1 : end + 1]
            if last.text.endswith("ing") and then.role is not Role.LINK:
                # "A boy striking a ball" is no striking boy.
                has_object = then.text in english.OBJECT_OPENERS or then.role is Role.NOUN
                is_verb = has_object or last.text in english.ONLY_BEFORE_NOUNS
                return list(_meant(words[start : end - is_verb], _EDGE))
        phrase = words[start:end]
        if words[end].role in _NOUNS:  # "is wet and black cats ..."
            while phrase and phrase.pop().role is not Role.LINK:
                pass
        return list(_meant(phrase, _EDGE))


def _can_modify(word: Word, noun: Word) -> bool:
    """As "soccer" does in "soccer ball". The others are subjects, verbs or whom goods are for."""
    if word.is_plural:
        return word.text == "sports"
    if word.noun in english.PEOPLE:
        return word.text == "baby" or noun.noun in english.PEOPLE
    return word.text not in english.TRANSITIVE_ACTIONS or word.text in ("pet", "play", "chew")


def _is_verb_after(word: Word, left: Word) -> bool:
    """As "walking" is in "man walking dog"."""
    if word.role is Role.VERB:
        return word.verb != word.text or left.role is not Role.ADJECTIVE  # but "pink knit hat"
    is_participle = word.verb not in (None, word.text) and word.text.endswith("ing")
    follows_noun = left.role is Role.NOUN or (left.noun and word.verb in english.TRANSITIVE_ACTIONS)
    return is_participle and bool(follows_noun or left.text in english.AUXILIARIES)


def _is_suffix_of(word: Word, left: Word) -> bool:
    """As "friendly" is in "dog friendly hotel", and is not in "small friendly dog"."""
    return word.text in english.SUFFIXES and (left.role in _NOUNS or left.text == "middle")


def _after_last_and(phrase: list[Word]) -> list[Word]:
    """There is no black woman in "a man in black and young woman"."""
    for at in range(len(phrase) - 2, 0, -1):
        is_colour = [word.text in english.COLOURS for word in phrase[at + 1 :]]
        if phrase[at].text == "and" and not any(is_colour):
            return phrase[at + 1 :]
    return phrase


def _meant(phrase: list[Word], noun: Word, *, is_negated: bool = False) -> Iterator[str]:
    """The words of a phrase that hold of its noun, and not of a part, a colour or a compound."""
    texts = ["", *(word.text for word in phrase), noun.text, ""]
    for at, word in enumerate(phrase, 1):
        text, left, right = word.text, texts[at - 1], texts[at + 1]
        if text in ("not", "but", "yet", ","):
            is_negated = text == "not"
        if is_negated or word.role is not Role.ADJECTIVE or left in english.DENIALS:
            continue
        if at == len(phrase):
            if (text, noun.noun) in english.IDIOMS:
                continue
        elif (
            (text, phrase[at].noun or right) in english.COMPOUNDS
            or right in english.PARTS
            or (text in english.DEGREES and phrase[at].role is Role.ADJECTIVE)  # "super big"
            or (right in english.COLOURS and (text in english.SHADES or text in english.COLOURS))
        ):
            continue
        if at > 1 and _is_suffix_of(word, phrase[at - 2]):
            continue
        if left in english.UNITS_OF_AGE and text in ("old", "young"):
            continue
        if text in english.COLOURS and (right in english.COLOURED_PARTS or _is_mixed(texts, at)):
            continue
        yield text


def _is_mixed(texts: list[str], at: int) -> bool:
    """A "brown and white dog" is neither. "One" parts two dogs."""
    if texts[at] in english.BASIC_COLOURS and texts[at - 1] in english.BASIC_COLOURS:
        return True
    for step in (-1, 1):
        here, is_linked = at + step, False
        while texts[here] in english.LINKS or texts[here] in english.SHADES:
            is_linked = is_linked or texts[here] in english.LINKS - {"or"}
            here += step
        if is_linked and texts[here] in english.COLOURS:
            return True
    return False
