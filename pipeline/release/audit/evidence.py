"""Cells whose sides rest on different kinds of evidence, and so may differ in more than the aspect.

People who write captions and people who tag take different pictures, and err at different rates.
"""

from dataclasses import dataclass

import pandas as pd

from aspects_db.pipeline.release.format import CELL
from aspects_db.pipeline.rules.matching import count_evidence
from aspects_db.spec import cell_name
from aspects_db.thesaurus.lexicon import LEFT, RIGHT

MOST_DIFFERENCE = 0.25  # between the sides, in the share of any one kind


@dataclass(frozen=True)
class UnevenEvidence:
    noun: str
    aspect: str
    left: dict[str, int]  # images by kind of evidence
    right: dict[str, int]

    def __str__(self) -> str:
        left, right = (
            ", ".join(f"{count:,} {kind}" for kind, count in side.items())
            for side in (self.left, self.right)
        )
        return f"{cell_name(self.noun, self.aspect)} (left: {left}; right: {right})"


def find_uneven_evidence(manifest: pd.DataFrame) -> list[UnevenEvidence]:
    if manifest["evidence"].nunique() < 2:
        return []
    found = []
    for (noun, aspect), images in manifest.groupby(CELL):
        sides = [images["evidence"][images["polarity"] == side] for side in (LEFT, RIGHT)]
        left, right = (side.value_counts(normalize=True) for side in sides)
        if left.sub(right, fill_value=0).abs().max() > MOST_DIFFERENCE:
            found.append(UnevenEvidence(str(noun), str(aspect), *map(count_evidence, sides)))
    return found
