"""Where a release's images came from, and who judged them."""

from collections import Counter

import numpy as np
import pandas as pd

from aspects_db.pipeline.release.audit.owners import number_owners
from aspects_db.pipeline.release.audit.shortcuts import upload_years
from aspects_db.pipeline.release.card.composition import tally
from aspects_db.pipeline.release.card.markdown import bullets, counted, folded, table, text
from aspects_db.pipeline.release.card.page import Page
from aspects_db.pipeline.release.card.plots import bar_chart
from aspects_db.pipeline.release.format import CELL, Record
from aspects_db.spec import cell_name

_TOP_OWNERS = 10


def add_funnel(page: Page, record: Record, manifest: pd.DataFrame) -> None:
    steps = [(step.name, step.photos, step.lost) for step in record.counts.funnel]
    built = record.counts.images + sum(record.removed.values())
    spare = steps[-1][1] - built if steps else 0
    steps.append(
        ("released", built, {"not drawn (balance, or no verdict)": spare} if spare else {})
    )
    if record.removed:
        steps.append((f"revision {record.revision}", record.counts.images, record.removed))
    rows = [
        [name, ", ".join(f"{why}: {count:,}" for why, count in lost.items()), photos]
        for name, photos, lost in steps
    ]
    sources = (
        f"{text(source)} ({n:,})" for (source,), n in tally(manifest, "source").most_common()
    )
    settings = (f"`{key} = {value!r}`" for key, value in record.spec.filters.model_dump().items())
    page.add(
        "## How it was made",
        "Photos were found by tags that join an adjective and a noun, filtered by count, and drawn "
        f"at random with seed {record.spec.release.seed}. Sources: {', '.join(sources)}.",
        table(["step", "lost since the step before", "photos"], rows, words=2),
    )
    bars = {name: [photos] for name, photos, _ in steps}
    page.show("funnel.svg", "The funnel", bar_chart("Photos left at each step", bars))
    page.add(f"Filters: {', '.join(settings)}.")


def add_review(page: Page, record: Record, manifest: pd.DataFrame) -> None:
    images = tally(manifest, "adjective", "noun")
    seen = [one for one in record.verdicts if not one.unseen]
    rejected = [f"{one.adjective} {one.noun}" for one in seen if one.verdict == "reject"]
    unseen = {
        f"{one.adjective} {one.noun}": images[one.adjective, one.noun]
        for one in record.verdicts
        if one.unseen
    }
    reviewers = Counter(name for one in seen for name in one.reviewers)
    names = ", ".join(f"{text(name)} ({counted(n, 'pair')})" for name, n in reviewers.most_common())
    share = sum(unseen.values()) / len(manifest)
    approval = record.approval
    facts = [
        f"Pairs reviewed: {len(seen) - len(rejected):,} accepted, {len(rejected):,} rejected.",
        f"Verdicts by: {names or 'nobody'}.",
        f"**Pairs accepted unseen: {len(unseen):,}**, which give {sum(unseen.values()):,} of the "
        f"images ({share:.1%})."
        if unseen
        else "No pair was accepted unseen.",
        "Pairs with no verdict were left out." * (approval.pending == "skip"),
        f"Photos or owners struck out of a pair: {len(record.strikes):,}." * bool(record.strikes),
        f"Approved by {text(approval.reviewer)} on {text(approval.at[:10])}.",
    ]
    page.add("## Review", "A verdict is on a whole pair, not on each image.", bullets(facts))
    if unseen:
        listed = ", ".join(f"{text(pair)} ({count:,})" for pair, count in unseen.items())
        page.add(folded("The pairs accepted unseen, with their numbers of images", listed))
    if rejected:
        page.add(folded("The rejected pairs", ", ".join(map(text, rejected))))


def add_owners(page: Page, manifest: pd.DataFrame) -> None:
    page.add("## Owners and dates")
    owners = number_owners(manifest)
    if known := int((owners >= 0).sum()):
        counts = np.sort(np.bincount(owners[owners >= 0]))[::-1]
        half = int(np.searchsorted(counts.cumsum(), known / 2)) + 1
        facts = [
            f"{known:,} images have a known owner. They come from {counted(len(counts), 'owner')}, "
            f"and half of them from {half:,}.",
            f"The largest owner gives {counts[0] / known:.1%} of them, and the {_TOP_OWNERS} "
            f"largest {counts[:_TOP_OWNERS].sum() / known:.1%}.",
            _most_concentrated(manifest.assign(owner=owners)),
        ]
        page.add(bullets(facts))
    else:
        page.add("The owners are unknown, so a few of them may have given most of the images.")
    dated = tally(manifest.assign(year=upload_years(manifest)), "year", "polarity")
    if years := sorted({str(year) for year, _ in dated} - {"-1"}):
        bars = {year: [dated[int(year), -1], dated[int(year), 1]] for year in years}
        chart = bar_chart("Images by year of upload", bars, ["left", "right"])
        page.show("years.svg", "Images by year of upload and polarity", chart)
    else:
        page.add("The upload dates are unknown.")


def _most_concentrated(manifest: pd.DataFrame) -> str:
    sides = tally(manifest, *CELL, "polarity")
    share, noun, aspect, polarity = max(
        (count / sides[tuple(side)], *side)
        for (owner, *side), count in tally(manifest, "owner", *CELL, "polarity").items()
        if owner != -1
    )
    return (
        f"The most that one owner gives to one side of a cell is {share:.1%}, on the "
        f"{'left' if polarity == -1 else 'right'} of {text(cell_name(str(noun), str(aspect)))}."
    )
