"""Seeds that contradict each other. Degrees of one thing, such as warm and hot, do not."""

from collections.abc import Iterator
from itertools import product

from aspects_db.thesaurus.clusters import opposition, refer
from aspects_db.thesaurus.lexicon import LEFT, RIGHT
from aspects_db.thesaurus.pins import Pins
from aspects_db.thesaurus.wordnet import Use


def find_clashes(aspect: str, seeds: dict[int, list[Use]], pins: Pins) -> Iterator[str]:
    for left, right in product(seeds[LEFT], seeds[RIGHT]):
        words = f'aspects.{aspect}: "{left.word}" (left) and "{right.word}" (right)'
        if _is_synonym(left, right, pins) or _is_synonym(right, left, pins):
            yield f"{words} are synonyms."
        elif refer(left.sense.head, right.sense.head):
            for third in seeds[LEFT] + seeds[RIGHT]:
                degrees = [opposition(third.sense.head, use.sense.head) for use in (left, right)]
                if all(degrees) and max(degrees) == 1:
                    yield f'{words} are both the opposite of "{third.word}".'
                    break


def _is_synonym(seed: Use, other: Use, pins: Pins) -> bool:
    """Whether the other word commonly means what the seed is taken to mean."""
    common = [use for use in pins.uses(other.word) if use.seen or use == other]
    return other.sense not in seed.sense.antonyms and any(u.sense is seed.sense for u in common)
