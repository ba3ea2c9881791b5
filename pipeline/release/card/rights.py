"""What the photos' licences allow."""

import pandas as pd

from aspects_db.pipeline.release.card.markdown import bullets, counted, link
from aspects_db.pipeline.release.card.page import Page
from aspects_db.pipeline.rules.licenses import ALL_RIGHTS_RESERVED, FLICKR_NOTICE, LICENSES, License
from aspects_db.pipeline.rules.pool import Mask

UNKNOWN = License("Unknown", None)
_TERMS = {
    "-NC": "for non-commercial use only (NC)",
    "-ND": "may not be shared in altered form (ND)",
    "-SA": "must keep their licence when altered (SA)",
}


def license_of(number: object) -> License:
    return LICENSES.get(number, UNKNOWN) if isinstance(number, int) else UNKNOWN


def count_licenses(manifest: pd.DataFrame) -> dict[License, int]:
    """Images by licence, the commonest first."""
    counts: dict[License, int] = {}
    for number, count in manifest["license"].fillna(-1).value_counts().sort_index().items():
        license = license_of(int(str(number)))
        counts[license] = counts.get(license, 0) + int(count)
    return dict(sorted(counts.items(), key=lambda item: -item[1]))


def may_be_shared(manifest: pd.DataFrame) -> Mask:
    return manifest["license"].isin(LICENSES.keys() - {ALL_RIGHTS_RESERVED}).to_numpy(bool)


def describe_unshareable(manifest: pd.DataFrame) -> str:
    """As "3 of unknown licence and 1 with all rights reserved". Empty where there are none."""
    counts = count_licenses(manifest)
    kinds = {
        UNKNOWN: "of unknown licence",
        LICENSES[ALL_RIGHTS_RESERVED]: "with all rights reserved",
    }
    return " and ".join(f"{counts[kind]:,} {why}" for kind, why in kinds.items() if kind in counts)


def add_licenses(page: Page, manifest: pd.DataFrame, credits_in: str) -> None:
    counts = count_licenses(manifest)
    rows = (f"| {link(*one)} | {n:,} | {n / len(manifest):.1%} |" for one, n in counts.items())
    limits = [
        f"{counted(count, 'image')}: {meaning}."
        for term, meaning in _TERMS.items()
        if (count := sum(n for license, n in counts.items() if term in license.name))
    ]
    if unshareable := describe_unshareable(manifest):
        limits.append(f"**No licence here allows passing on the pixels of {unshareable}.**")
    page.add(
        "## Licences",
        "Each photo belongs to its owner and has its own licence, given here as it was when the "
        f"photo was found. `{credits_in}` has each one's title, owner, licence and page, which a "
        "credit should link to.",
        "\n".join(["| licence | images | share |", "| --- | ---: | ---: |", *rows]),
        bullets(limits),
        FLICKR_NOTICE,
    )
