import pytest

from aspects_db.thesaurus.identity import identity_pairs
from tests.photos import add_photos, release
from tests.support import SPEC, cli


def words_of(lexicon, noun):
    return {pair.adjective for pair in lexicon.pairs() if pair.noun == noun}


@pytest.mark.parametrize(
    "noun", ["man", "Women", "nurse", "brides", "police officer", "street musician", "choir"]
)
def test_no_word_for_race_is_added_to_people_however_they_are_named(grow, noun):
    lexicon = grow("bright|dark", nouns=[noun, "room", "sky"])
    assert "black" in words_of(lexicon, "room")
    assert words_of(lexicon, noun.lower()).isdisjoint({"black", "white", "dusky"})
    assert "dim" in words_of(lexicon, noun.lower())
    assert identity_pairs(lexicon) == []


def test_a_synonym_can_make_a_noun_mean_people(grow):
    nouns = ["silhouette", "room", "sky"]
    assert "black" in words_of(grow("bright|dark", nouns=nouns), "silhouette")
    lexicon = grow("bright|dark", nouns=nouns, synonyms={"silhouette": ["dancer"]})
    assert "black" not in words_of(lexicon, "silhouette")


@pytest.mark.parametrize(
    ("aspect", "words"),
    [
        ("healthy|sick", "autistic paraplegic paralyzed"),
        ("religious|secular", "devout pious"),
        ("heterosexual|homosexual", "gay lesbian straight"),
        ("masculine|feminine", "mannish effeminate"),
    ],
)
def test_such_words_stay_out_even_beside_a_seed_of_their_kind(grow, aspect, words):
    assert set(words.split()).isdisjoint(grow(aspect, nouns=["person", "dog"]).added)


@pytest.mark.parametrize("rounds", [0, 2])
def test_a_seed_stays_and_is_named(grow, rounds):
    lexicon = grow("white|black", "Kurdish|young", nouns=["nurses", "dog"], rounds=rounds)
    assert [pair[:2] for pair in identity_pairs(lexicon)] == [
        (word, "nurses") for word in ("black", "kurdish", "white")
    ]


def test_the_user_is_warned_and_the_card_says_so(make_workspace):
    workspace = make_workspace(SPEC.replace('"cat"', '"man"').replace('"tiny"', '"Blind"'))
    first, again = (cli("-w", workspace.root, "expand") for _ in range(2))
    assert 'gender identity: "blind man".' in first.stderr
    assert "gender identity\n  blind man\n" in again.stdout

    def card(counts, start):
        add_photos(workspace, counts, start)
        return (release(workspace).path / "README.md").read_text()

    assert "gender identity" not in card({"blind dog": 3, "big dog": 3}, 0)
    assert "gender identity: blind man." in card({"blind man": 3, "big man": 3}, 10)
