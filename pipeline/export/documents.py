"""What goes with the data: the card, the attribution file and the notice."""

import json
from collections.abc import Iterable

import pandas as pd
import pyarrow
import pyarrow.csv

from aspects_db.pipeline.export import files
from aspects_db.pipeline.export.files import ATTRIBUTION_FILE, NOTICE_FILE, RELEASE_FOLDER
from aspects_db.pipeline.export.layouts import FIELDS
from aspects_db.pipeline.export.shareable import Shareable
from aspects_db.pipeline.release.card import make_card
from aspects_db.pipeline.release.card.making import notice
from aspects_db.pipeline.release.card.markdown import plain
from aspects_db.pipeline.release.format import CARD_FILE, licenses_of
from aspects_db.pipeline.rules.licenses import UNKNOWN

_NOTICE = f"""
Each photo belongs to its owner and has its own licence. {ATTRIBUTION_FILE} credits them all.
Keep that file and this one with any copy.
"""


def make_documents(
    shareable: Shareable, format: str, ignore_licenses: bool, precision: str | None = None
) -> dict[str, bytes]:
    card = make_card(
        shareable.record,
        shareable.manifest,
        None if format == "urls" else shareable.read_image,
        template="export/card.md.jinja",
        any_license=ignore_licenses,
        precision=precision,
        format=format,
        files=files,
    )
    card[CARD_FILE] = "".join(_front_matter(shareable, format)).encode() + card[CARD_FILE]
    return card | {
        ATTRIBUTION_FILE: _attribution(shareable.manifest),
        NOTICE_FILE: f"{notice(shareable.record, shareable.manifest)}\n{_NOTICE}".lstrip().encode(),
        **{f"{RELEASE_FOLDER}/{name}": data for name, data in shareable.documents.items()},
    }


def _front_matter(shareable: Shareable, format: str) -> Iterable[str]:
    """YAML for the Hugging Face Hub, with its values written as JSON.

    It has no `configs`. With them, `datasets` keys its cache by the folder's name and this text
    alone, and goes on serving an export that has been moved or replaced.
    """
    matter: dict[str, object] = {
        "pretty_name": plain(shareable.record.name),
        "license": "other",
        "license_name": "per-image",
        "task_categories": ["image-classification"],
        "tags": ["aspects-db"],
    }
    if format == "webdataset":  # or they would be guessed from five rows, which may hold nulls
        labels = [{"name": name, "dtype": kind} for name, kind in FIELDS.items()]
        keys = [{"name": name, "dtype": "string"} for name in ("__key__", "__url__")]
        features = [{"name": "jpg", "dtype": "image"}, {"name": "json", "struct": labels}, *keys]
        matter["dataset_info"] = {"features": features}
    yield "---\n"
    yield from (f"{key}: {json.dumps(one, ensure_ascii=False)}\n" for key, one in matter.items())
    yield "---\n\n"


def _attribution(manifest: pd.DataFrame) -> bytes:
    licenses = licenses_of(manifest)
    credits = manifest[["sha256", "source", "photo_id", "title", "owner", "page_url"]].assign(
        license=pd.array([one.name or UNKNOWN.name for one in licenses], "string"),
        license_url=pd.array([one.url for one in licenses], "string"),
        owner_name=manifest["owner_name"],
    )
    # A spreadsheet would run a cell that begins like a formula.
    columns = {
        name: values.mask(values.str.match(r"\s*[=+@-]", na=False), "'" + values)
        for name, values in credits.astype("string").items()
    }
    output = pyarrow.BufferOutputStream()
    pyarrow.csv.write_csv(pyarrow.table(columns), output)
    return bytes(output.getvalue())
