"""A local stand-in for Flickr: its search, its image host, and the ways both go wrong.

photos = [SandboxPhoto("1", ["old dog"]), SandboxPhoto("2", ["old dog"], picture=Dead())]
with Sandbox(photos, Quirks(past_cap="error")) as sandbox:
    sandbox.script_api(None, faults.status(502))  # the second call fails
    api = flickrapi.FlickrAPI("key", "secret", format="parsed-json", store_token=False)
    api.REST_URL = sandbox.api_url
    api.photos.search(tags="olddog", extras="tags,url_m")
    assert sandbox.calls[0].arguments["tags"] == "olddog"
"""

from aspects_db.sandbox import faults
from aspects_db.sandbox.demo_photos import demo_population
from aspects_db.sandbox.photos import Dead, SandboxPhoto
from aspects_db.sandbox.pictures import Generated
from aspects_db.sandbox.population import Population
from aspects_db.sandbox.quirks import ALL_QUIRKS, Quirks
from aspects_db.sandbox.server import Call, ImageRequest, Sandbox

__all__ = [
    "ALL_QUIRKS",
    "Call",
    "Dead",
    "Generated",
    "ImageRequest",
    "Population",
    "Quirks",
    "Sandbox",
    "SandboxPhoto",
    "demo_population",
    "faults",
]
