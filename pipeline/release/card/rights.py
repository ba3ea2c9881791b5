"""What the photos' licences allow."""

import pandas as pd

from aspects_db.pipeline.rules.licenses import ALL_RIGHTS_RESERVED, LICENSES, License
from aspects_db.pipeline.rules.pool import Mask

UNKNOWN = License("Unknown", None)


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


def count_with_term(licenses: dict[License, int], term: str) -> int:
    return sum(count for license, count in licenses.items() if f"-{term}" in license.name)
