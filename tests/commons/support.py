"""A spec and files for the sandbox's Commons."""

from tests.flickr.support import uploads
from tests.support import SPEC

MATCHING = '[matching]\nplurals = true\nfields = ["tags", "title", "description"]\n'
COMMONS_SPEC = SPEC.replace("[crawl]", '[crawl]\nsources = ["commons"]') + MATCHING
CATEGORIES = ["Old dogs", "Young dogs in Peru", "Small cats", "Big cats"]


def files(count, categories=CATEGORIES, first_id=1, **fields):
    return uploads(count, categories, first_id, **{"license": 12} | fields)


def searches(sandbox):
    return [call.arguments["gsrsearch"] for call in sandbox.calls if call.method == "commons"]
