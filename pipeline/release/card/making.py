"""The card from top to bottom."""

from collections.abc import Callable

import pandas as pd

from aspects_db.pipeline.release.audit import audit
from aspects_db.pipeline.release.card import composition, provenance
from aspects_db.pipeline.release.card.markdown import bullets, counted, plain, table, text
from aspects_db.pipeline.release.card.page import Page
from aspects_db.pipeline.release.card.rights import add_licenses, may_be_shared
from aspects_db.pipeline.release.card.sheets import add_contact_sheets
from aspects_db.pipeline.release.format import MANIFEST_FILE, Record
from aspects_db.pipeline.rules.licenses import FLICKR_NOTICE

PAPER = "The Focus-Aspect-Polarity Model for Predicting Subjective Noun Attributes in Images"
LOOPBACK = r"(?i)https?://(?:localhost|127\.[0-9.]+|\[::1\])[:/]"

LIMITS = [
    "The labels are the tags that uploaders gave their own photos. They are subjective, and some "
    "are wrong, ironic or about something outside the picture.",
    "Most images were seen by nobody. A reviewer sees at most a sample of each pair, so the images "
    "may include offensive or private content.",
    "People who publish and tag photos, in this lexicon's language and under these licences, are "
    "not a sample of the world. Adjectives about people carry their stereotypes. Do not use the "
    "labels, or a model trained on them, to judge a person.",
    "Cells are balanced by design, so the counts say nothing of how common an attribute is. Cells "
    "differ in size: average scores over cells or nouns.",
    "An image has one label, though other aspects may apply to it just as well.",
    "An owner may since have deleted or relicensed a photo, or may ask for its removal.",
]
_LOADING = f"""```python
import aspects_db

release = aspects_db.open_release("path/to/this/folder")
release.table  # {MANIFEST_FILE}, with a row for each image
train = release.dataset("train")  # for PyTorch's DataLoader
```

Without aspects-db, read `{MANIFEST_FILE}`: its `file` column leads to each image. \
`aspects-db verify` checks this folder, and `aspects-db export` writes it in other formats."""


def make_card(
    record: Record,
    manifest: pd.DataFrame,
    read_image: Callable[[str], bytes] | None,
    *,
    loading: str = _LOADING,
    credits_in: str = MANIFEST_FILE,
    any_license: bool = False,
    note: str = "",
) -> dict[str, bytes]:
    """The card's files by name. With no `read_image`, they hold no pixels of any photo."""
    page = Page()
    _add_opening(page, record, manifest)
    page.add(note)
    if manifest.empty:
        page.add(FLICKR_NOTICE)
        return page.files()
    page.add("## Loading", loading)
    composition.add_aspects(page, manifest)
    composition.add_cells(page, record)
    composition.add_splits(page, record, manifest)
    provenance.add_funnel(page, record, manifest)
    provenance.add_review(page, record, manifest)
    provenance.add_owners(page, manifest)
    _add_audit(page, record, manifest)
    page.add("## Limits and biases", bullets(LIMITS))
    add_licenses(page, manifest, credits_in)
    page.add(
        "## Citing",
        f"> {text(citation(record))}",
        f'The task and the way of building the dataset are from the paper "{PAPER}".',
    )
    if read_image:
        shareable = manifest if any_license else manifest[may_be_shared(manifest)]
        add_contact_sheets(page, record, shareable, read_image)
    return page.files()


def citation(record: Record) -> str:
    """The checksum tells this release from every other of the same name."""
    return plain(
        f"{record.name}, revision {record.revision} ({(record.revised or record.created)[:10]}). "
        f"A dataset built with {record.made_by}. Manifest SHA-256 {record.manifest_sha256}."
    )


def _add_opening(page: Page, record: Record, manifest: pd.DataFrame) -> None:
    cells = record.counts.cells
    history = [f"Revision {record.revision}, of a release built on {text(record.created[:10])}."]
    if record.parent:
        history.append(f"It builds on the release {text(record.parent)}.")
    if record.removed:
        reasons = ", ".join(f"{text(why)}: {count:,}" for why, count in record.removed.items())
        history.append(f"Images removed since revision 1: {reasons}.")
    crawled = manifest.loc[manifest["source"] == "flickr", "image_url"]
    page.add(
        f"# {text(record.name)}",
        text(record.spec.release.description),
        "**Photos here came from the sandbox, a local stand-in for Flickr.** Unless it was serving "
        "real files, they are generated, and their owners, licences and dates are made up."
        * bool(crawled.str.match(LOOPBACK).any()),
        f"{counted(record.counts.images, 'image')} in {counted(len(cells), 'cell')}, labelled with "
        "subjective attributes. A cell is a noun and an aspect, such as dog/age. Each has as many "
        "images on its left side (polarity -1) as on its right (+1), and no image is used twice.",
        " ".join(history),
        record.counts.inexactness(),
    )


def _add_audit(page: Page, record: Record, manifest: pd.DataFrame) -> None:
    found = audit(record, manifest)
    page.add(
        "## Leaks and shortcuts",
        bullets(map(text, found.summary())),
        "The table gives the balanced polarity accuracy on test of a guess from one clue alone, "
        "learnt on train. Chance is 0.50, and (!) marks a score well above it. A model that scores "
        "no better may not have learnt the attribute.",
        table(*found.shortcut_table()),
    )
