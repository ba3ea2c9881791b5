"""How WordNet's adjective clusters lie towards each other. Each is named by its head."""

import math

from aspects_db.thesaurus.wordnet import Sense

# Any two large clusters share the odd word, so closeness needs this cosine between their words.
_MIN_OVERLAP = 0.1


def refer(one: Sense, other: Sense) -> bool:
    return one is other or other in one.see_also or one in other.see_also


def are_close(one: Sense, other: Sense, besides: str = "") -> bool:
    """Whether two clusters refer to each other, or have many words in common besides one."""
    common = (one.cluster_words & other.cluster_words) - {besides}
    size = math.sqrt(len(one.cluster_words) * len(other.cluster_words))
    return refer(one, other) or len(common) >= _MIN_OVERLAP * size


def opposition(one: Sense, other: Sense) -> float:
    """1 for antonyms, a third when one's antonym is only close to the other, else 0."""
    if other in one.antonyms:
        return 1
    if refer(one, other):
        return 0
    ends = ((one, other), (other, one))
    return any(are_close(antonym, far) for near, far in ends for antonym in near.antonyms) / 3
