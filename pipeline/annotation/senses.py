"""A concept's senses in WordNet, and the senses that are near them."""

import logging
import math
from collections.abc import Iterator
from functools import cache

from aspects_db.errors import BadInput
from aspects_db.pipeline.annotation.english import English, Synset
from aspects_db.pipeline.annotation.files.concepts import Concept
from aspects_db.pipeline.tables.rows import quoted
from aspects_db.spec import clean_tag

log = logging.getLogger(__name__)


def senses_of(concept: Concept, english: English) -> dict[Synset, float]:
    """The senses that its offsets or numbers pick, or else all of them by how common they are."""
    if given := _by_offset(concept, english) or _by_number(concept, english):
        return dict.fromkeys(given, 1.0)
    weights: dict[Synset, float] = {}
    for name in concept.names:
        senses = english.senses(clean_tag(name))
        # With no type given, "train" is the thing and not the action.
        for parts in [concept.part] if concept.part else ["na", "vr"]:
            if seen := {one: n for one, n in senses.items() if part_of(one) in parts}:
                most = max(seen.values())
                weights |= {one: math.sqrt((n + 1) / (most + 1)) for one, n in seen.items()}
                break
    return weights


def part_of(sense: Synset) -> str:
    return "a" if sense.pos() == "s" else str(sense.pos())


@cache
def kinds_of(sense: Synset) -> frozenset[Synset]:
    """The sense and all that it is a kind or an instance of."""
    seen, waiting = {sense}, [sense]
    while waiting:
        one = waiting.pop()
        waiting += (above := {*one.hypernyms(), *one.instance_hypernyms()} - seen)
        seen |= above
    return frozenset(seen)


def relatives(sense: Synset) -> Iterator[Synset]:
    """Its parts, the adjectives like it, and the words derived from it or it from them."""
    yield from sense.part_meronyms()
    yield from sense.similar_tos()
    yield from sense.also_sees()
    yield from sense.attributes()
    for lemma in sense.lemmas():
        for other in lemma.derivationally_related_forms() + lemma.pertainyms():
            yield other.synset()


def _by_offset(concept: Concept, english: English) -> list[Synset]:
    found = []
    for offset in concept.offsets:
        senses = (english.at_offset(part, offset) for part in concept.part or "navr")
        if sense := next(filter(None, senses), None):
            found.append(sense)
        elif concept.senses:  # Debian's copy of 3.0 has moved some entries by a few bytes
            log.warning(
                "%s: this copy of WordNet has nothing at %08d, so the sense's number is used.",
                concept.origin,
                offset,
            )
            return []
        else:
            raise BadInput(
                f"{concept.origin}: WordNet has nothing at the offset {offset:08}. "
                "Give WordNet 3.0's offset, or a type and a sense."
            )
    return found


def _by_number(concept: Concept, english: English) -> list[Synset]:
    found = []
    for place, name in enumerate(concept.names if concept.senses else []):
        senses = english.reader.synsets(name.replace(" ", "_"), concept.part or "n")
        for number in concept.senses[min(place, len(concept.senses) - 1)]:
            if not 1 <= number <= len(senses):
                raise BadInput(
                    f"{concept.origin}: {quoted(name)} has no sense {number}. "
                    f"WordNet gives it {len(senses)} of that type."
                )
            found.append(senses[number - 1])
    return found
