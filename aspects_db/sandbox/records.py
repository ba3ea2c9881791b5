"""Photos as Flickr's JSON shows them, and the addresses of their images."""

import re
import time
from collections.abc import Collection
from functools import lru_cache
from hashlib import blake2s
from typing import Any
from urllib.parse import quote, unquote

from aspects_db.sandbox.index import fixed_draw
from aspects_db.sandbox.photos import SandboxPhoto
from aspects_db.sandbox.quirks import Quirks
from aspects_db.sandbox.search import Page
from aspects_db.spec import clean_tag

Record = dict[str, Any]

# The letter in `extras`, the different one in the URL, and the longest edge.
_SIZES = {
    "sq": ("_s", 75),
    "q": ("_q", 150),
    "t": ("_t", 100),
    "s": ("_m", 240),
    "n": ("_n", 320),
    "w": ("_w", 400),
    "m": ("", 500),
    "z": ("_z", 640),
    "c": ("_c", 800),
    "l": ("_b", 1024),
    "h": ("_h", 1600),
    "k": ("_k", 2048),
    "3k": ("_3k", 3072),
    "4k": ("_4k", 4096),
    "5k": ("_5k", 5120),
    "6k": ("_6k", 6144),
    "o": ("_o", 0),
}
_ALWAYS_OFFERED = 500
_SERVER = "65535"
_IMAGE_PATH = re.compile(rf"/{_SERVER}/(.+)_[0-9a-f]{{10}}(?:_\w\w?)?\.jpg")

_clean_tag = lru_cache(maxsize=2**16)(clean_tag)


def image_path(photo_id: str, size: str) -> str:
    return f"{_stem(photo_id)}{_SIZES[size][0]}.jpg"


def photo_id_at(path: str) -> str | None:
    match = _IMAGE_PATH.fullmatch(path)
    return unquote(match[1]) if match else None


def search_reply(page: Page, extras: str, host: str, quirks: Quirks) -> Record:
    wanted = {extra.strip() for extra in extras.split(",")}
    sizes = [size for size in _SIZES if f"url_{size}" in wanted]
    counts = {name: getattr(page, name) for name in ("page", "pages", "perpage", "total")}
    records = [_search_record(photo, wanted, sizes, host, quirks) for photo in page.photos]
    if quirks.numbers_as_strings:
        counts, records = _as_strings(counts), [_as_strings(record) for record in records]
    return {"photos": counts | {"photo": records}, "stat": "ok"}


def info_reply(photo: SandboxPhoto) -> Record:
    uploaded = str(photo.uploaded)
    record: Record = {
        "id": photo.id,
        "secret": _secret(photo.id),
        "server": _SERVER,
        "farm": 66,
        "dateuploaded": uploaded,
        "safety_level": "0",
        "rotation": 0,
        "media": photo.media,
        "title": {"_content": photo.title},
        "description": {"_content": photo.description},
        "visibility": {"ispublic": 1, "isfriend": 0, "isfamily": 0},
        "dates": {"posted": uploaded, "taken": _taken(photo), "lastupdate": uploaded},
        "usage": {"candownload": 1, "canblog": 0, "canprint": 0, "canshare": 1},
        "tags": {
            "tag": [
                {"raw": raw, "_content": clean_tag(raw), "machine_tag": 0}
                for raw in sorted(photo.tags)
            ]
        },
    }
    if photo.license is not None:
        record["license"] = str(photo.license)
    if photo.owner is not None:
        record["owner"] = {"nsid": photo.owner, "username": photo.username, "realname": ""}
        page_url = f"https://www.flickr.com/photos/{photo.owner}/{photo.id}/"
        record["urls"] = {"url": [{"type": "photopage", "_content": page_url}]}
    return {"photo": record, "stat": "ok"}


def _search_record(
    photo: SandboxPhoto, extras: Collection[str], sizes: list[str], host: str, quirks: Quirks
) -> Record:
    record: Record = {
        "id": photo.id,
        "owner": photo.owner,
        "secret": _secret(photo.id),
        "server": _SERVER,
        "farm": 66,
        "title": photo.title,
        "ispublic": 1,
        "isfriend": 0,
        "isfamily": 0,
    }
    if "license" in extras and photo.license is not None:
        record["license"] = str(photo.license)
    if "tags" in extras:
        record["tags"] = " ".join(sorted(set(map(_clean_tag, photo.tags)) - {""}))
    if "date_upload" in extras:
        record["dateupload"] = str(photo.uploaded)
    if "last_update" in extras:
        record["lastupdate"] = str(photo.uploaded)
    if "date_taken" in extras:
        record.update(datetaken=_taken(photo), datetakengranularity=0, datetakenunknown="1")
    if "media" in extras:
        record.update(media=photo.media, media_status="ready")
    if "views" in extras:
        record["views"] = "0"
    if "description" in extras:
        record["description"] = {"_content": photo.description}
    if photo.owner is None:
        del record["owner"]
    elif "owner_name" in extras:
        record["ownername"] = photo.username

    share = quirks.missing_extras
    small_only = share and fixed_draw(quirks.seed, "extras", photo.id) < share
    if "o_dims" in extras and not small_only:
        record.update(o_width=str(photo.size[0]), o_height=str(photo.size[1]))
    if "original_format" in extras and not small_only:
        record.update(originalsecret=record["secret"], originalformat="jpg")
    stem, (width, height), longest = host + _stem(photo.id), photo.size, max(photo.size)
    for size in sizes:
        suffix, edge = _SIZES[size]
        if (size == "o" or edge > _ALWAYS_OFFERED) and (small_only or edge > longest):
            continue
        scale, square = min((edge or longest) / longest, 1), size in ("sq", "q")
        record[f"url_{size}"] = f"{stem}{suffix}.jpg"
        record[f"width_{size}"] = edge if square else round(width * scale)
        record[f"height_{size}"] = edge if square else round(height * scale)
    return record


def _stem(photo_id: str) -> str:
    return f"/{_SERVER}/{quote(photo_id, safe='')}_{_secret(photo_id)}"


@lru_cache(maxsize=1)  # each record asks twice
def _secret(photo_id: str) -> str:
    return blake2s(photo_id.encode(), digest_size=5).hexdigest()


def _taken(photo: SandboxPhoto) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(photo.uploaded))


def _as_strings(record: Record) -> Record:
    return {name: str(value) if isinstance(value, int) else value for name, value in record.items()}
