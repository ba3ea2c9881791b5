"""`thesaurus.senses`: the senses that the user has chosen for a word."""

from collections.abc import Container, Mapping

from aspects_db.errors import BadInput
from aspects_db.spec import clean_tag
from aspects_db.thesaurus.wordnet import Use, WordNet


class Pins:
    def __init__(self, wordnet: WordNet, senses: Mapping[str, list[str]]) -> None:
        self._wordnet = wordnet
        self._names = {clean_tag(word): names for word, names in senses.items()}
        self._words = sorted(senses)

    def __contains__(self, word: str) -> bool:
        return clean_tag(word) in self._names

    def uses(self, word: str) -> list[Use]:
        """The word's pinned senses, or else all of them."""
        uses = self._wordnet.uses(word)
        if word not in self:
            return uses
        wanted = set(map(clean_tag, self._names[clean_tag(word)]))
        return [use for use in uses if clean_tag(use.name) in wanted]

    def check(self, tags: Container[str]) -> None:
        """Refuse an unknown sense of these words. A pin left over from others does no harm."""
        for word in (word for word in self._words if clean_tag(word) in tags):
            uses = self._wordnet.uses(word)
            known = {clean_tag(use.name) for use in uses}
            for name in self._names[clean_tag(word)]:
                if clean_tag(name) not in known:
                    choices = "".join(f"\n  {use.name}  {use.sense.definition}" for use in uses)
                    raise BadInput(
                        f'thesaurus.senses: "{name}" is not a sense of "{word}". '
                        + (f"Choose from:{choices}" if uses else "WordNet has no such adjective.")
                    )
