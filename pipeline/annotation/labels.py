"""Concepts as weights on the training text's words: a row for each, from 0 to 1."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import regex
from scipy import sparse

from aspects_db.pipeline.annotation.arrays import Array, Sparse
from aspects_db.pipeline.annotation.english import English, Synset
from aspects_db.pipeline.annotation.files.concepts import Concept
from aspects_db.pipeline.annotation.senses import kinds_of, part_of, relatives, senses_of
from aspects_db.pipeline.annotation.texts import STOP_WORDS, Texts, stem
from aspects_db.spec.words import WORD, clean_tag, spelling

FEW_USES = 5
_RELATIVE = 0.3
_FAINTEST = 0.15  # "red" is seldom the Red River, but is so common that it would still mislead
_GLOSS = 0.1  # fainter than any other word, which is how the two are told apart

Weights = dict[int, float]  # by the word's number


def single_word_labels(concepts: Sequence[Concept], texts: Texts) -> Sparse:
    """Each concept's name in all its forms, and the user's own text."""
    forms = _Forms(texts)
    return _labels([forms.of_concept(concept) for concept in concepts], texts)


def enriched_labels(concepts: Sequence[Concept], texts: Texts, english: English) -> Sparse:
    """Also synonyms, kinds, members, near senses and, if those are rare, the definition's words.

    A word counts by the share of its uses that have such a sense, so "boxer" is only partly a dog.
    """
    forms = _Forms(texts)
    labels = [forms.of_concept(concept) for concept in concepts]
    below: dict[Synset, Weights] = defaultdict(dict)  # the concepts that a sense's kinds belong to
    beside: dict[Synset, Weights] = defaultdict(dict)
    glosses: list[list[int]] = [[] for _ in concepts]
    for number, concept in enumerate(concepts):
        for sense, weight in senses_of(concept, english).items():
            for one in (sense, *sense.member_meronyms()):
                _raise(below[one], [number], weight)
            for one in relatives(sense):
                _raise(beside[one], [number], weight * _RELATIVE)
            if weight == 1:
                glosses[number] += forms.of_text(sense.definition())

    for column, word in enumerate(texts.words):
        if word in STOP_WORDS or len(word) < 3:
            continue
        shares: Weights = defaultdict(float)
        for sense, share in _shares(english.senses(word)).items():
            best = dict(beside.get(sense, {}))
            for kind in below.keys() & kinds_of(sense):
                for number, weight in below[kind].items():
                    _raise(best, [number], weight)
            for number, weight in best.items():
                shares[number] += share * weight
        for number, weight in shares.items():
            if weight >= _FAINTEST:
                _raise(labels[number], [column], weight)

    # A definition's words are mostly too general, so they are the last resort.
    for number in np.flatnonzero(are_scarce(_labels(labels, texts), texts)).tolist():
        _raise(labels[number], glosses[number], _GLOSS)
    return _labels(labels, texts)


def are_scarce(labels: Sparse, texts: Texts) -> Array:
    """Which concepts the text hardly names, but for the words of their definitions."""
    return np.asarray((labels * (labels >= _FAINTEST)) @ texts.uses < FEW_USES)


def _shares(senses: dict[Synset, int]) -> dict[Synset, float]:
    """As a tag, a word that can be a noun is seldom a verb."""
    weights = {one: (n + 1) * (0.1 if part_of(one) in "vr" else 1) for one, n in senses.items()}
    total = sum(weights.values())
    return {one: weight / total for one, weight in weights.items()}


def _raise(weights: Weights, keys: Iterable[int], weight: float) -> None:
    for key in keys:
        weights[key] = max(weights.get(key, 0), weight)


def _labels(labels: list[Weights], texts: Texts) -> Sparse:
    weights = sparse.lil_array((len(labels), len(texts.words)), dtype=np.float32)
    for row, label in enumerate(labels):
        weights[row, list(label)] = list(label.values())
    return weights.tocsr()


class _Forms:
    """The text's words by their stems."""

    def __init__(self, texts: Texts) -> None:
        self._columns: dict[str, list[int]] = defaultdict(list)
        for column, stemmed in enumerate(texts.stems):
            self._columns[stemmed].append(column)

    def of_word(self, word: str) -> list[int]:
        return self._columns.get(stem(clean_tag(word)), [])

    def of_text(self, text: str) -> list[int]:
        words = set(regex.findall(WORD, spelling(text))) - STOP_WORDS
        return [column for word in words for column in self.of_word(word)]

    def of_concept(self, concept: Concept) -> Weights:
        columns = [column for name in concept.names for column in self.of_word(name)]
        for phrase in re.split("[,;]", concept.text):
            columns += self.of_word(phrase) or self.of_text(phrase)
        return dict.fromkeys(columns, 1.0)
