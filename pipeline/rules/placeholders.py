"""Rule 2: one file that a site gives for many addresses stands in for images that it has lost."""

import pandas as pd

ADDRESSES = 4  # with fewer, they are taken for duplicates of a real photo

_HOST_AND_REST = r"(?is)//(?:[^/?#]*@)?([^/?#]*)([^#]*)"
_SITE = r"([^.]*\.?[^.]*)$"  # its last two names, since big sites have numbered hosts
_OPTIONS = r"(?is)(\.(?:jpe?g|png|gif|webp|avif))\?.*"


def placeholders(fetched: pd.DataFrame) -> pd.Index:
    """The photos whose image is such a file, as far as these photos show it."""
    downloads = fetched[["sha256", "url"]].dropna()
    downloads = downloads[downloads["sha256"].duplicated(keep=False)]
    parts = downloads["url"].str.extract(_HOST_AND_REST)
    asked = downloads.assign(
        site=parts[0].str.lower().str.extract(_SITE)[0],
        path=parts[1].str.replace(_OPTIONS, r"\1", regex=True),
    )
    addresses = asked.groupby(["sha256", "site"])["path"].nunique().reset_index()
    return fetched.index[
        fetched["sha256"].isin(addresses["sha256"][addresses["path"] >= ADDRESSES])
    ]
