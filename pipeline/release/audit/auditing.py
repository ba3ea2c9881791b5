"""The checks together, and what they found in words."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from aspects_db.errors import BadInput
from aspects_db.pipeline.release.audit.duplicates import (
    SPLIT_COLUMNS,
    Duplicate,
    duplicates_across_splits,
)
from aspects_db.pipeline.release.audit.evidence import UnevenEvidence, find_uneven_evidence
from aspects_db.pipeline.release.audit.owners import OwnerOverlap, number_owners, owner_overlap
from aspects_db.pipeline.release.audit.shortcuts import CLUES, Shortcut, find_shortcuts
from aspects_db.pipeline.release.format import MANIFEST_FILE, Record, read_release
from aspects_db.pipeline.release.integrity import check_values, manifest_is_unchanged
from aspects_db.spec import cell_name

_log = logging.getLogger(__name__)

# It finds halved and recompressed copies, even where the spec asked the build to keep them.
LEAST_DISTANCE = 6


@dataclass(frozen=True)
class Audit:
    distance: int
    duplicates: list[Duplicate]
    owners: dict[str, OwnerOverlap]  # by split column
    shortcuts: list[Shortcut]
    uneven_evidence: list[UnevenEvidence]

    def summary(self) -> list[str]:
        """A sentence or two for each check, and then any warning."""
        lines = [self._on_duplicates(), self._on_owners(), self._on_shortcuts()]
        if cells := "; ".join(map(str, self.uneven_evidence)):
            lines.append(f"Warning: the two sides rest on different kinds of evidence in {cells}.")
        return lines

    def shortcut_table(self) -> tuple[list[str], list[list[str]]]:
        cells: dict[str, list[str]] = {}
        for one in self.shortcuts:
            score = "-" if one.accuracy is None else f"{one.accuracy:.2f}"
            row = cells.setdefault(cell_name(one.noun, one.aspect), [])
            row.append(f"(!) {score}" if one.flagged else score)
        return ["cell", *CLUES.values()], [[cell, *row] for cell, row in cells.items()]

    def _on_duplicates(self) -> str:
        lead = f"Duplicates across splits (pHash within {self.distance} bits):"
        if not self.duplicates:
            return f"{lead} none."
        usual, zero_shot = (
            sum(d.column == name for d in self.duplicates) for name in SPLIT_COLUMNS
        )
        return f"{lead} {usual:,}, and {zero_shot:,} across the zero-shot splits."

    def _on_owners(self) -> str:
        lead = "Test images whose owner is in train:"
        usual, zero_shot = (self.owners[name] for name in SPLIT_COLUMNS)
        if usual.share is None:
            return f"{lead} unknown, as no test image has a known owner."
        text = f"{lead} {usual.share:.1%} ({usual.owner_in_train:,} of {usual.with_owner:,}"
        text += ")" if usual.with_owner == usual.test_images else " with a known owner)"
        if zero_shot.share is not None:
            text += f", and {zero_shot.share:.1%} in the zero-shot splits"
        return f"{text}."

    def _on_shortcuts(self) -> str:
        found = [
            f"{CLUES[one.clue]} predicts {cell_name(one.noun, one.aspect)} ({one.accuracy:.2f})"
            for one in self.shortcuts
            if one.flagged
        ]
        return f"Shortcuts: {'; '.join(found) or 'none stands out from chance'}."


def audit(record: Record, manifest: pd.DataFrame, distance: int | None = None) -> Audit:
    if distance is None:
        distance = max(LEAST_DISTANCE, record.spec.filters.duplicate_distance)
    owners = number_owners(manifest)
    return Audit(
        distance,
        duplicates_across_splits(manifest, distance),
        {column: owner_overlap(owners, manifest[column]) for column in SPLIT_COLUMNS},
        find_shortcuts(manifest, owners),
        find_uneven_evidence(manifest),
    )


def audit_release(path: Path, distance: int | None = None) -> Audit:
    """A manifest that has been edited is still audited: trying other splits is a use for this."""
    release = read_release(path)
    check_values(release)
    table = path / MANIFEST_FILE
    if release.manifest.empty:
        raise BadInput(f"{path} has no images to audit.")
    if not manifest_is_unchanged(release):
        _log.warning("%s has been changed since it was written. Auditing it as it is now.", table)
    return audit(release.record, release.manifest, distance)
