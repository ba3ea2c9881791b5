"""The lexicon: a spec's adjectives after expansion, and the pairs they make with its nouns."""

from typing import NamedTuple

from pydantic import BaseModel

from aspects_db.spec import clean_tag

LEFT, RIGHT = -1, 1


class Pair(NamedTuple):
    adjective: str
    noun: str
    aspect: str
    polarity: int

    @property
    def tag(self) -> str:
        return clean_tag(self.adjective + self.noun)


class Sides(BaseModel):
    left: list[str]
    right: list[str]


class PairWarning(BaseModel):
    """A pair whose joined tag means something else."""

    adjective: str
    noun: str
    meaning: str


class Lexicon(BaseModel):
    aspects: dict[str, Sides]
    nouns: list[str]
    excluded_pairs: list[tuple[str, str]] = []  # (adjective, noun)
    warnings: list[PairWarning] = []

    def pairs(self) -> list[Pair]:
        """Every pair that is not excluded, sorted."""
        excluded = set(self.excluded_pairs)
        return sorted(
            Pair(adjective, noun, aspect, polarity)
            for aspect, sides in self.aspects.items()
            for polarity, adjectives in ((LEFT, sides.left), (RIGHT, sides.right))
            for adjective in adjectives
            for noun in self.nouns
            if (adjective, noun) not in excluded
        )
