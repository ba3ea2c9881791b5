import pytest

from aspects_db.pipeline.rules.language import PairFinder
from aspects_db.spec import clean_tag


def tags_in(text, adjectives, nouns):
    finder = PairFinder(adjectives, {noun: noun for noun in nouns})
    return {clean_tag(adjective + noun) for adjective, noun in finder.pairs_in(text)}


def test_a_caption_is_not_cut_at_marks():
    assert tags_in("एक बड़ा काम।", ["बड़ा"], ["काम", "कम"]) == {"बड़ाकाम"}


@pytest.mark.parametrize(
    ("caption", "tags"),
    [
        ("An Old dog's bowl.", "olddog"),
        ("Two big, old dogs and young women", "bigdog olddog youngwoman"),
        ("young and old puppies", "oldpuppy youngpuppy"),
        ("a well-fed guinea pig", "wellfedguineapig"),
        ("#olddog", "olddog"),
        ("a bold dog, an old dogma", ""),
        ("It is old. Dogs bark", ""),
        ("a 20-year-old woman", ""),
        ("not a big dog", ""),
    ],
)
def test_pairs_in_captions(caption, tags):
    adjectives, nouns = ["old", "young", "big", "well-fed"], ["dog", "woman", "puppy", "guinea pig"]
    assert tags_in(caption, adjectives, nouns) == set(tags.split())


@pytest.mark.parametrize(
    "forms",
    [
        *("fish fishes", "scarf scarves scarfs", "person people", "grandchild grandchildren"),
        *("ox oxen", "hero heroes", "lens lenses", "cactus cacti cactuses", "human humans"),
    ],
)
def test_plurals_in_captions(forms):
    noun, *plurals = forms.split()
    for plural in plurals:
        assert tags_in(f"old {plural}", ["old"], [noun, "car"]) == {f"old{noun}"}
    assert not tags_in("old cares", ["old"], [noun, "car"])
