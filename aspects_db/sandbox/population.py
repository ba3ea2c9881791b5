"""The parts from which generated populations are made."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from aspects_db.sandbox.photos import Dead, SandboxPhoto
from aspects_db.sandbox.pictures import Generated
from aspects_db.thesaurus.lexicon import Pair

FIRST_UPLOAD, LAST_UPLOAD = 1_104_537_600, 1_735_689_599  # 2005 to 2024

_FIRST_ID = 50_000_000_000
_OPEN_LICENSES = [1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 6, 7, 9, 10, 11, 12, 14]
_OTHER_TAGS = ["travel", "Summer", "black & white", "outdoors", "2014", "Café", "nikon"]
_DEAD_LINKS = [Dead(404), Dead(404), Dead(410), Dead(302)]


@dataclass(frozen=True)
class Population:
    photos: list[SandboxPhoto]
    misleading: list[tuple[str, str]]
    """The (adjective, noun) of each pair whose pictures do not show it, sorted."""


class Uploader:
    """Makes photos one by one. No two pictures are duplicates unless made by `add_duplicates`."""

    def __init__(
        self, nouns: Sequence[str], aspects: Sequence[str], owners: int, seed: int = 0
    ) -> None:
        self.chance = random.Random(seed)
        self.photos: list[SandboxPhoto] = []
        self._misleading: set[tuple[str, str]] = set()
        self._nouns = {noun: number for number, noun in enumerate(nouns)}
        self._aspects = {aspect: number for number, aspect in enumerate(aspects)}
        self.owners = [f"{10_000_000 + 7919 * n}@N0{n % 9}" for n in range(owners)]

    def add(self, *pairs: Pair, shown: bool = True, **fields: Any) -> SandboxPhoto:
        """A photo with these pairs, whose picture shows the first of them."""
        chance, number, first = self.chance, len(self.photos), pairs[0]
        picture = Generated(number, noun=self._nouns.get(first.noun, 0))
        if shown and first.aspect in self._aspects:
            aspect, aspects = self._aspects[first.aspect], len(self._aspects)
            picture = Generated(number, picture.noun, aspect, aspects, first.polarity)
        usual: dict[str, Any] = {
            "tags": (*map(self._spelling, pairs), chance.choice(_OTHER_TAGS)),
            "owner": self.owners[int(len(self.owners) * chance.random() ** 1.5)],
            "license": chance.choice(_OPEN_LICENSES),
            "uploaded": chance.randint(FIRST_UPLOAD, LAST_UPLOAD),
            "title": f"Generated picture {number}",
            "picture": picture,
        }
        self.photos.append(SandboxPhoto(str(_FIRST_ID + number), **usual | fields))
        return self.photos[-1]

    def add_many(self, pairs: Sequence[Pair], count: int, **fields: Any) -> None:
        """Photos with one pair each. The first pair gets twice the share of each other one."""
        turns = [pairs[0], *pairs]
        for number in range(count):
            self.add(turns[number % len(turns)], **fields)

    def add_misleading(self, pair: Pair, count: int) -> None:
        self._misleading.add((pair.adjective, pair.noun))
        self.add_many([pair], count, shown=False)

    def add_duplicates(self, share: float) -> None:
        """Second uploads of pictures so far, with the same tags: half exact, half resaved."""
        originals = self._sample(share)
        for number, photo in enumerate(originals):
            assert isinstance(photo.picture, Generated)
            self._copy(photo, replace(photo.picture, quality=60) if number % 2 else photo.picture)

    def add_dead_links(self, share: float) -> None:
        """More photos tagged like those so far, which make up this share of the result."""
        for photo in self._sample(share / (1 - share)):
            self._copy(photo, self.chance.choice(_DEAD_LINKS))

    def population(self) -> Population:
        return Population(self.photos, sorted(self._misleading))

    def _sample(self, share: float) -> list[SandboxPhoto]:
        return self.chance.sample(self.photos, round(len(self.photos) * share))

    def _copy(self, photo: SandboxPhoto, picture: Generated | Dead) -> None:
        uploaded = self.chance.randint(photo.uploaded, LAST_UPLOAD)
        photo_id = str(_FIRST_ID + len(self.photos))
        self.photos.append(replace(photo, id=photo_id, uploaded=uploaded, picture=picture))

    def _spelling(self, pair: Pair) -> str:
        return self.chance.choice((" ", " ", "-", "")).join((pair.adjective, pair.noun))
