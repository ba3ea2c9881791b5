"""What a release holds: the paper's Tables 2 and 3, and the splits."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from aspects_db.pipeline.release.card.markdown import folded, table
from aspects_db.pipeline.release.card.page import Page
from aspects_db.pipeline.release.card.plots import bar_chart
from aspects_db.pipeline.release.format import CELL, CellCount, Record
from aspects_db.pipeline.rules.splits import SPLITS
from aspects_db.spec import cell_name
from aspects_db.thesaurus.lexicon import LEFT, RIGHT


def noun_by_aspect(cells: Sequence[CellCount]) -> tuple[list[str], list[list[object]]]:
    """The paper's Table 3, as a header and rows."""
    aspects = sorted({cell.aspect for cell in cells})
    images = {(cell.noun, cell.aspect): cell.images for cell in cells}
    nouns = sorted({cell.noun for cell in cells})
    return ["noun", *aspects], [[n, *(images.get((n, a)) for a in aspects)] for n in nouns]


def tally(manifest: pd.DataFrame, *columns: str) -> Counter[tuple[object, ...]]:
    """Rows by their values. On the small releases of trials, this is far quicker than groupby."""
    return Counter(zip(*(manifest[column].tolist() for column in columns), strict=True))


def add_aspects(page: Page, manifest: pd.DataFrame) -> None:
    sides: dict[tuple[object, object], list[str]] = {}
    for (aspect, polarity, word), n in tally(
        manifest, "aspect", "polarity", "adjective"
    ).most_common():
        sides.setdefault((aspect, polarity), []).append(f"{word} ({n:,})")
    rows = [
        [aspect, *(", ".join(sides.get((aspect, side), ())) for side in (LEFT, RIGHT))]
        for aspect in sorted({str(aspect) for aspect, _ in sides})
    ]
    page.add(
        "## Aspects",
        "The adjectives that this release uses, with their numbers of images. Left and right are "
        "only the two ends of an aspect: left does not mean negative.",
        table(["aspect", "left (-1)", "right (+1)"], rows, words=3),
    )


def add_cells(page: Page, record: Record) -> None:
    header, rows = noun_by_aspect(record.counts.cells)
    withheld = record.spec.zero_shot_cells & {(c.noun, c.aspect) for c in record.counts.cells}

    def entry(noun: object, aspect: str, images: object) -> str:
        return "" if images is None else f"{'† ' * ((noun, aspect) in withheld)}{images:,}"

    page.add(
        "## Cells",
        "Images by noun and aspect."
        + " † marks the cells that are withheld for zero-shot tests." * bool(withheld),
        table(
            header,
            [[n, *(entry(n, *one) for one in zip(header[1:], r, strict=True))] for n, *r in rows],
        ),
    )


def add_splits(page: Page, record: Record, manifest: pd.DataFrame) -> None:
    asked = "/".join(f"{share * 100:g}" for share in record.spec.release.splits)
    notes = [f"The spec asks for {asked} in `split`. These are the real shares."]
    if record.spec.release.split_by == "owner":
        notes.append("Images are split by owner, which comes before the shares.")
    if record.counts.inherited:
        notes.append("An image keeps the splits that an earlier release or revision gave it.")
    totals = []
    for column in ("split", "zero_shot_split"):
        images = tally(manifest, column)
        shares = (f"{images[s,]:,} ({images[s,] / len(manifest):.1%})" for s in SPLITS)
        totals.append([column, *shares])
    page.add("## Splits", " ".join(notes), table(["column", *SPLITS], totals))

    images = tally(manifest, *CELL, "split", "polarity")
    bars, rows = {}, []
    for cell in record.counts.cells:
        name = cell_name(cell.noun, cell.aspect)
        sides = [[images[cell.noun, cell.aspect, s, p] for p in (LEFT, RIGHT)] for s in SPLITS]
        bars[name] = [left + right for left, right in sides]
        rows.append([name, *(f"{a:,} + {b:,} ({(a + b) / cell.images:.0%})" for a, b in sides)])
    page.show("cells.svg", "Images by cell and split", bar_chart("Images by cell", bars, SPLITS))
    page.add(folded("Each cell's splits, as left + right", table(["cell", *SPLITS], rows)))
