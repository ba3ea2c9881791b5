"""Rules 1 and 11: which pairs a photo carries, and on what evidence."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aspects_db.pipeline.rules.language import PairFinder, plurals
from aspects_db.spec import Matching, Spec, clean_tag
from aspects_db.thesaurus.lexicon import Lexicon, Pair
from aspects_db.thesaurus.pairing import find_excluded_pairs


class Evidence(IntEnum):
    """How a photo came by a pair, the strongest first."""

    ANNOTATION = 0
    TAG = 1
    TEXT = 2
    SEPARATE_TAGS = 3

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


KINDS = [str(kind) for kind in Evidence]


def count_evidence(kinds: Iterable[str]) -> dict[str, int]:
    """The strongest kind first."""
    counts = Counter(kinds)
    return {kind: counts[kind] for kind in KINDS if counts[kind]}


class Matcher:
    """Names a pair by its position in `pairs`, and a photo by its position among those given."""

    def __init__(
        self,
        pairs: Sequence[Pair],
        matching: Matching,
        names: Mapping[str, str],
        excluded: Set[tuple[str, str]] = frozenset(),
    ) -> None:
        """`names` holds each noun and synonym, with its noun. `excluded` has adjective and name."""
        self.pairs, self.matching, self.names = pairs, matching, names
        self._excluded, names_of = excluded, defaultdict(list)
        for name, noun in names.items():
            names_of[noun].append(name)
        self._numbers = {
            (pair.adjective, name): number
            for number, pair in enumerate(pairs)
            for name in names_of[pair.noun]
            if (pair.adjective, name) not in excluded
        }

    @classmethod
    def of(cls, lexicon: Lexicon, spec: Spec) -> Self:
        names = spec.matching.noun_names(lexicon.nouns)
        # What may not be said of "girl" is not taken where that is a synonym of another noun.
        synonyms = lexicon.model_copy(update={"nouns": list(names.keys() - set(lexicon.nouns))})
        excluded = set(find_excluded_pairs(synonyms, spec.thesaurus))
        return cls(lexicon.pairs(), spec.matching, names, excluded)

    def under(self, matching: Matching) -> Self:
        """The same words, under other keys."""
        return type(self)(self.pairs, matching, self.names, self._excluded)

    @property
    def columns(self) -> list[str]:
        """The fields of a photo that are read."""
        return ["annotations", *self.matching.fields]

    def links(self, photos: pa.Table) -> pd.DataFrame:
        """The `photo`, `pair` and `evidence` of each match. A photo can match a pair in many ways.

        `photos` has the `columns`. Tags and annotations are in clean form, separated by spaces.
        """
        found = [_links([], [], Evidence.TAG)]
        if photos["annotations"].null_count < len(photos):
            labels = _split(photos["annotations"])
            found.append(_links(*self._labels.find(labels), Evidence.ANNOTATION))
        if "tags" in self.matching.fields:
            tags = _split(photos["tags"])
            found.append(_links(*self._tags.find(tags), Evidence.TAG))
            if self.matching.separate_tags:
                found.append(self._in_separate_tags(tags))
        found += [self._in_text(photos[name]) for name in self.matching.text_fields]
        return pd.concat(found, ignore_index=True)

    def links_of(self, photos: Sequence[Any]) -> pd.DataFrame:
        """Likewise for records, which have those fields as attributes and their tags as a set."""
        columns = {name: [getattr(photo, name) for photo in photos] for name in self.columns}
        if "tags" in columns:
            columns["tags"] = list(map(" ".join, columns["tags"]))
        schema = pa.schema(dict.fromkeys(columns, pa.large_string()))
        return self.links(pa.table(columns, schema=schema))

    def spellings(self, *, with_plurals: bool) -> Iterator[tuple[str, str, int]]:
        """Each adjective and way to write its noun, and the number of the pair that they make."""
        taken = set(map(clean_tag, self.names))  # "people" beside "person" is no plural
        forms = {
            name: [name, *(one for one in plurals(name) if clean_tag(one) not in taken)]
            for name in (self.names if with_plurals else ())
        }
        for (adjective, name), number in self._numbers.items():
            for form in dict.fromkeys(forms.get(name, [name])):
                yield adjective, form, number

    @cached_property
    def tags(self) -> dict[str, list[int]]:
        """Each tag that holds a pair by itself, with its pairs: two can share a tag."""
        wanted = "tags" in self.matching.fields
        return _by_tag(self.spellings(with_plurals=self.matching.plurals) if wanted else ())

    @cached_property
    def finder(self) -> PairFinder:
        """It gives a noun as it was named, which may be by a synonym."""
        adjectives = dict.fromkeys(pair.adjective for pair in self.pairs)
        return PairFinder(adjectives, {name: name for name in self.names})

    def _in_text(self, texts: pa.ChunkedArray) -> pd.DataFrame:
        given = np.flatnonzero(texts.is_valid())
        found = [
            (photo, self._numbers[words])
            for photo, text in zip(given.tolist(), texts.drop_null().to_pylist(), strict=True)
            for words in self.finder.pairs_in(text)
            if words in self._numbers
        ]
        photos, pairs = np.array(found, np.int64).reshape(-1, 2).T
        return _links(photos, pairs, Evidence.TEXT)

    def _in_separate_tags(self, tags: pa.ListArray) -> pd.DataFrame:
        words, meant = self._separate
        held = pd.DataFrame(dict(zip(("photo", "word"), words.find(tags), strict=True)))
        adjectives, nouns = (
            held[held["word"].isin(meant[part])].rename(columns={"word": part})
            for part in ("adjective", "noun")
        )
        found = adjectives.merge(nouns, on="photo").query("adjective != noun").merge(meant)
        return _links(found["photo"], found["pair"], Evidence.SEPARATE_TAGS)

    @cached_property
    def _tags(self) -> "_TagIndex":
        return _TagIndex(self.tags)

    @cached_property
    def _labels(self) -> "_TagIndex":
        return _TagIndex(_by_tag(self.spellings(with_plurals=True)))

    @cached_property
    def _separate(self) -> tuple["_TagIndex", pd.DataFrame]:
        """A number for each word, and the pair that each `adjective` and `noun` make."""
        numbers: dict[str, int] = {}
        rows = [
            (*(numbers.setdefault(clean_tag(word), len(numbers)) for word in words), pair)
            for *words, pair in self.spellings(with_plurals=self.matching.plurals)
        ]
        meant = pd.DataFrame(rows, columns=["adjective", "noun", "pair"], dtype=np.int64)
        return _TagIndex({word: [number] for word, number in numbers.items()}), meant


class _TagIndex:
    def __init__(self, numbers: Mapping[str, list[int]]) -> None:
        self._known = pa.array(numbers.keys(), pa.large_string())
        self._meant = pa.array(numbers.values(), pa.list_(pa.int32()))

    def find(self, tags: pa.ListArray) -> tuple[pa.Array, pa.Array]:
        """Each photo with a known tag, and a number that the tag stands for."""
        named = self._meant.take(pc.index_in(pc.list_flatten(tags), self._known))
        photos = pc.list_parent_indices(tags).take(pc.list_parent_indices(named))
        return photos, pc.list_flatten(named)


def _by_tag(spellings: Iterable[tuple[str, str, int]]) -> dict[str, list[int]]:
    pairs: dict[str, list[int]] = {}
    for adjective, noun, number in spellings:
        pairs.setdefault(clean_tag(adjective + noun), []).append(number)
    return pairs


def _split(tags: pa.ChunkedArray) -> pa.ListArray:
    return pc.split_pattern(tags.cast(pa.large_string()).combine_chunks(), " ")


def _links(photos: Any, pairs: Any, evidence: Evidence) -> pd.DataFrame:
    ends = {"photo": np.asarray(photos, np.int64), "pair": np.asarray(pairs, np.int32)}
    return pd.DataFrame(ends).assign(evidence=np.int8(evidence))
