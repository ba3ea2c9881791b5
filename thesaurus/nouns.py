"""The user's nouns, and how well an adjective's sense suits them."""

from collections.abc import Iterable
from functools import cache
from statistics import fmean

from aspects_db.thesaurus.wordnet import Sense, Use, WordNet

USUAL_FIT = 0.3
# Examples are few, so a good fit says less than a bad one.
_MAX_PREFERENCE = 4


def common_senses(uses: list[Use]) -> list[Sense]:
    """A plant is a factory first and a living thing second, and the user may mean either."""
    return [use.sense for use in uses[:3] if use is uses[0] or 3 * use.seen > uses[0].seen]


class Nouns:
    def __init__(self, wordnet: WordNet, nouns: Iterable[str]) -> None:
        self._senses = {one for noun in nouns for one in common_senses(wordnet.noun_uses(noun))}
        self._likeness = cache(self._measure)

    def fit(self, senses: Iterable[Sense]) -> float | None:
        """From 0 to 1, how like ours the nouns in these senses' examples are. None with none."""
        nouns = [noun for sense in senses for noun in sense.example_nouns]
        return fmean(map(self._likeness, nouns)) if nouns and self._senses else None

    def preference(self, sense: Sense) -> float:
        """How much likelier a sense is before these nouns than before any."""
        fits = [self.fit([sense]), self.fit(sense.cluster)]
        ratio = fmean(USUAL_FIT if fit is None else fit for fit in fits) / USUAL_FIT
        return min(ratio**2, _MAX_PREFERENCE)

    def are_named_by(self, sense: Sense) -> bool:
        """Whether its examples are of our very nouns, as "cloudy skies" is of sky."""
        return not self._senses.isdisjoint(sense.example_nouns)

    def _measure(self, noun: Sense) -> float:
        return max(
            2 * len(noun.kinds & ours.kinds) / (len(noun.kinds) + len(ours.kinds))
            for ours in self._senses
        )
