"""Flickr's licences. Their names have changed over time, so everything is keyed by id."""

from typing import NamedTuple

ALL_RIGHTS_RESERVED = 0
FLICKR_NOTICE = "This product uses the Flickr API but is not endorsed or certified by SmugMug, Inc."


class License(NamedTuple):
    name: str
    url: str | None


def _creative_commons(terms: str, version: str) -> License:
    url = f"https://creativecommons.org/licenses/{terms.lower()}/{version}/"
    return License(f"CC {terms} {version}", url)


LICENSES = {
    ALL_RIGHTS_RESERVED: License("All Rights Reserved", None),
    1: _creative_commons("BY-NC-SA", "2.0"),
    2: _creative_commons("BY-NC", "2.0"),
    3: _creative_commons("BY-NC-ND", "2.0"),
    4: _creative_commons("BY", "2.0"),
    5: _creative_commons("BY-SA", "2.0"),
    6: _creative_commons("BY-ND", "2.0"),
    7: License("No known copyright restrictions", "https://www.flickr.com/commons/usage/"),
    8: License("United States Government Work", "https://www.usa.gov/government-copyright"),
    9: License("CC0 1.0", "https://creativecommons.org/publicdomain/zero/1.0/"),
    10: License("Public Domain Mark 1.0", "https://creativecommons.org/publicdomain/mark/1.0/"),
    11: _creative_commons("BY", "4.0"),
    12: _creative_commons("BY-SA", "4.0"),
    13: _creative_commons("BY-ND", "4.0"),
    14: _creative_commons("BY-NC", "4.0"),
    15: _creative_commons("BY-NC-SA", "4.0"),
    16: _creative_commons("BY-NC-ND", "4.0"),
}
