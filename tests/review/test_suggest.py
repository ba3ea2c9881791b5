import csv
import json
from importlib.util import find_spec

from aspects_db.db.photos import Photo
from tests.photos import store
from tests.support import cli, corpus, require

SPEC = """
[nouns]
all = ["dog", "hat"]
[aspects.shade]
left = ["white"]
right = ["black"]
[thesaurus]
rounds = 0
[filters]
pair_min = 1
polarity_min = 1
noun_min_images = 1
noun_min_aspects = 1
aspect_min = 1
"""


def test_siglip_doubts_dogs_that_are_tagged_as_hats(make_workspace):
    require(find_spec("transformers"), "needs the models extra")
    table = corpus("flickr8k/photos.csv")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    workspace = make_workspace(SPEC)
    for shade, other in (("white", "black"), ("black", "white")):
        tags = frozenset([f"{shade}dog", f"{other}hat"])
        dogs = [row for row in rows if row["caption"].lower().count(f"a {shade} dog") >= 4][:2]
        store(
            workspace, [Photo("t", r["id"], tags, file=str(table.parent / r["file"])) for r in dogs]
        )

    assert "model-labelled" in cli("-w", workspace.root, "review", "suggest").stdout
    saved = json.loads((workspace.root / "suggestions.json").read_text())
    scores = {(one["adjective"], one["noun"]): one for one in saved["pairs"]}
    for shade in ("white", "black"):
        dog, hat = scores[shade, "dog"], scores[shade, "hat"]
        assert dog["noun_score"] > max(0.8, hat["noun_score"])
        assert dog["polarity_score"] > 0.5 > hat["polarity_score"]
    pairs = json.loads(cli("-w", workspace.root, "status", "--json").stdout)["pairs"]
    assert {pair["state"] for pair in pairs} == {"pending"}
