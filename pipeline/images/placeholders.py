"""How hosts answer a request for an image that they have removed."""

import re

from urllib3.util import Url

from aspects_db.pipeline.images.svg import is_svg

# Flickr's, Imgur's and Tumblr's.
_KNOWN = re.compile(r"/photo_unavailable\w*\.\w+$|^/removed\.png$|^/images/media_violation/")
# A whole file name that says so, perhaps with a size: no-image.png, 404.html, removed_300x200.jpg.
_TELLING = re.compile(
    r"((no|missing|default)_?(image|img|photo|picture|pic)(_?available)?"
    r"|((image|img|photo|picture|file|page)_?)?"
    r"(not_?found|not_?available|unavailable|removed|deleted|missing|placeholder)"
    r"|no_?hotlink(ing)?|hotlink(ing)?)(_?\d+(x\d+)?)?|404|410"
)


def is_placeholder(target: Url, asked: Url) -> bool:
    """Whether the request for `asked` has found its image gone, on being led to `target`."""
    if _KNOWN.search(target.path or ""):
        return True
    if _name(target) == _name(asked):
        return False
    is_home = not (_name(target) or target.query) and target.netloc == asked.netloc
    return is_home or bool(_TELLING.fullmatch(_name(target)))


def is_drawn_for_a_photo(data: bytes, asked: Url) -> bool:
    """Hosts convert a photo to other formats, but never to SVG."""
    return is_svg(data) and bool(re.search(r"\.(jpe?g|png|webp|avif|gif)$", asked.path or "", re.I))


def _name(url: Url) -> str:
    name = (url.path or "").rstrip("/").rpartition("/")[2]
    return name.partition(".")[0].lower().replace("-", "_")
