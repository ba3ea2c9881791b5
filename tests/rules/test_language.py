import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspects_db.pipeline.rules.language import MAX_TEXT, PairFinder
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


ADJECTIVES = """big small large little old young new aged happy sad smiling sleeping busy friendly
hot black white brown red blue dark long striking coming"""
NOUNS = "dog cat man woman girl child baby shirt hat ball house hotel street city tree"
FINDER = PairFinder(ADJECTIVES.split(), {noun: noun for noun in NOUNS.split()})

READINGS = {
    "words between": {
        "a large shaggy terrier dog": "large dog",
        "a big, wet and very dirty dog": "big dog",
        "a red soccer ball": "red ball",
        "a blue T-shirt": "blue shirt",
        "a black and a brown dog": "black dog, brown dog",
        "young men and women": "young man, young woman",
        "an old man and dog": "old man",
        "a red dress and white hat": "white hat",
        "a man in black and young woman": "young woman",
        "woman in red holding baby": "",
        "young mother holding baby": "",
        "small dog chases ball": "small dog",
        "old, sky, blue, dog": "",
    },
    "predicates": {
        "The woman is happy.": "happy woman",
        "the dogs look very old and sad": "old dog, sad dog",
        "I met a dog that was big": "big dog",
        "A man in a red shirt is smiling": "red shirt, smiling man",
        "a girl with a dog, smiling": "smiling girl",
        "photo of a cat sleeping on a bed": "sleeping cat",
        "two dogs, one black and one white": "black dog, white dog",
        "the roof of the house is red": "",
        "the dog's bowl is red": "",
        "a dog on the grass and the sky is blue": "",
        "Dog in a park, sky is blue": "",
        "the man said the sky is blue": "",
        "a dog in a sleeping bag": "",
        "the house is old stone": "",
        "baby sleeping bag": "",
        "a girl striking a ball": "",
        "the girl is striking": "striking girl",
        "a dog coming out of the water": "",
    },
    "colours": {
        "a small brown and white dog": "small dog",
        "a black, tan, and white dog": "",
        "black-and-white cat, black/white cat, black &amp; white cat": "",
        "a blue-red shirt": "",
        "the dog is black and white": "",
        "a navy blue shirt": "blue shirt",
        "a dark brown dog": "brown dog",
        "a big and black dog": "big dog, black dog",
    },
    "nouns that modify": {
        "old dog collar": "",
        "Large Dog Beds for Sale": "",
        "Black Cat T-Shirt": "black shirt",
        "a big dog show in town": "",
        "Blue Men's Shirt": "blue shirt",
        "busy city street": "busy street",
        "Black dog jumps": "black dog",
        "the old dog eyes the ball": "old dog",
        "a cat and a black dog play": "black dog",
        "Old Dog Portrait": "old dog",
        "happy baby girl": "happy baby, happy girl",
    },
    "compounds": {
        "school aged children": "",
        "young school-aged children": "young child",
        "a large dog friendly hotel": "large hotel",
        "a dog-friendly hotel": "",
        "a small friendly dog": "small dog, friendly dog",
        "a young red haired girl": "young girl",
        "a red long-sleeve shirt": "red shirt",
        "an old fashioned house": "",
        "a happy two year old girl": "happy girl",
        "the dog is 3 years old": "",
        "a big hot dog": "",
        "new york city": "",
        "small town girl": "",
    },
    "names": {
        "a walk down Old Street with friends": "",
        "The White House": "",
        "a white house": "white house",
        "Portrait of an Old Man": "old man",
    },
    "negation": {
        "the woman isn\u2019t happy": "",
        "a not-so-happy dog": "",
        "no big dogs": "",
        "not big but old dogs": "old dog",
        "the dog is old, not sad": "old dog",
        "a man without a red hat": "",
        "a non-smiling man": "",
    },
    "joined words": {
        "#OldDogs #big_cat": "old dog, big cat",
        "Paul Newman in a redhat": "",
        "#old #dog": "",
        "my-old-dog-01.jpg": "old dog",
        "IMG_2034_old_dog": "old dog",
        '<a href="https://example.org/big-cat">an <b>old</b> dog</a>': "old dog",
    },
    "lines": {
        "so old\ndogs bark": "",
        "an old dog\ncollar": "old dog",
        "the dog\r\nis happy": "",
    },
}


@pytest.mark.parametrize("kind", READINGS)
def test_reading(kind):
    expected = {text: set(pairs.split(", ")) - {""} for text, pairs in READINGS[kind].items()}
    assert {text: set(map(" ".join, FINDER.pairs_in(text))) for text in expected} == expected


@pytest.mark.parametrize(
    ("adjective", "noun", "text"),
    [
        ("alter", "Hund", "Ein alter Hund hat Hunger"),  # "hat" is no English noun here
        ("petit", "chat", "Un petit chat content"),
        ("старая", "собака", "Старая собака спит"),
        ("老", "狗", "一只老狗在睡觉"),
    ],
)
def test_other_languages_pair_neighbours(adjective, noun, text):
    assert PairFinder([adjective], {noun: noun}).pairs_in(text) == {(adjective, noun)}


def test_pairs_have_the_specs_spelling():
    nouns = {"guinea pig": "guinea pig", "cavy": "guinea pig"}
    finder = PairFinder(["well-fed", "black and white"], nouns)
    for text in ("Well Fed Guinea-Pigs", "wellfed cavies", "#wellfedguineapig"):
        assert finder.pairs_in(text) == {("well-fed", "guinea pig")}
    assert finder.pairs_in("a black-and-white cavy") == {("black and white", "guinea pig")}


@pytest.mark.parametrize(
    ("adjective", "text", "is_pair"),
    [
        ("smiling", "a young smiling girl", True),
        ("friendly", "a little friendly girl", True),
        ("aged", "a middle aged girl", False),
        ("super", "a super girl", True),
        ("super", "a super tall girl", False),
    ],
)
def test_an_adjective_is_read_among_words_that_the_lexicon_lacks(adjective, text, is_pair):
    assert bool(tags_in(text, [adjective], ["girl"])) == is_pair


def test_a_number_too_long_for_a_character_reference_is_text():
    assert FINDER.pairs_in(f"&#{'9' * 5000}; old dog") == {("old", "dog")}


def test_a_noun_is_named_whatever_the_adjective():
    texts = ["a sleepy dog", "two Cats", "#sleepydogs", "my-sleepy-dog", "a dogma", "#dogma"]
    assert list(filter(FINDER.names_a_noun, texts)) == texts[:4]


def test_a_plural_that_is_another_noun_is_that_noun_alone():
    assert tags_in("old people", ["old"], ["person", "people"]) == {"oldpeople"}


def test_long_text_is_cut_between_words():
    def ending_at_the_limit(words):
        return words.rjust(MAX_TEXT)

    assert FINDER.pairs_in(ending_at_the_limit("old dog") + " and big cat") == {("old", "dog")}
    assert not FINDER.pairs_in(ending_at_the_limit("old dog") + "ma")


PIECES = "old black dog men is not and a one of in year smiling friendly 's , - # . _ 老"
LINES = st.lists(
    st.sampled_from([piece + gap for piece in PIECES.split() for gap in (" ", "")]), min_size=3
).map("".join)


@given(LINES, LINES)
def test_lines_are_read_apart(first, second):
    assert FINDER.pairs_in(f"{first}\n{second}") == FINDER.pairs_in(first) | FINDER.pairs_in(second)


@pytest.mark.parametrize(
    "noun",
    ["ice cream", "ICECREAMS", "ice-cream's", "sheep-dog", "sheep\xaddog", "sheepdog\u2019s"],
)
def test_the_quick_test_passes_each_spelling_of_a_noun(noun):
    finder = PairFinder(["old"], {"ice cream": "ice cream", "sheepdog": "sheepdog"})
    assert finder.names_a_noun(f"an old {noun}")
