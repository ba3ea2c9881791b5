"""Everything that the rules read, taken from the database at one moment."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from aspects_db.db.downloads import Outcome, load_outcomes
from aspects_db.db.photos import count_photos, scan_for_pairs
from aspects_db.db.review import last_approval, load_events
from aspects_db.db.takedowns import TakenDown, load_taken_down
from aspects_db.events import Approval, Kind
from aspects_db.pipeline.rules.pool import Pool, gather_pool
from aspects_db.pipeline.rules.usable import (
    on_both_sides,
    struck_out,
    unusable_records,
    without_photos,
)
from aspects_db.pipeline.rules.verdicts import Review, replay
from aspects_db.spec import Filters, Spec
from aspects_db.thesaurus.lexicon import Lexicon
from aspects_db.workspace import Workspace
from aspects_db.workspace.lexicon import current_lexicon


@dataclass(frozen=True)
class Snapshot:
    spec: Spec
    lexicon: Lexicon
    stored: int  # photos, with a pair or without
    pool: Pool
    outcomes: dict[int, Outcome]  # of the pool's photos that have been fetched
    review: Review
    approval: Approval | None
    taken_down: TakenDown

    @cached_property
    def ruled_out(self) -> dict[int, str]:
        """The photos that are unusable whatever their pixels, and why."""
        return unusable_records(self.pool, self.spec, self.taken_down)

    @cached_property
    def links(self) -> pd.DataFrame:
        """The links that count, for all that can be told without pixels."""
        lost = on_both_sides(self.pool.links) | struck_out(self.pool, self.review.strikes)
        return without_photos(self.pool.links[~lost], self.ruled_out)

    def pairs_with(self, *verdicts: Kind) -> list[int]:
        return [
            number
            for number, pair in enumerate(self.pool.pairs)
            if self.review.verdicts.get((pair.adjective, pair.noun)) in verdicts
        ]

    @property
    def why_unapproved(self) -> str | None:
        return why_unapproved(self.approval, self.review, self.lexicon, self.spec.filters)


def take_snapshot(workspace: Workspace) -> Snapshot:
    lexicon = current_lexicon(workspace)
    marked = [(pair.tag_without_marks, pair.tag) for pair in lexicon.pairs()]
    with workspace.database.read() as connection:
        pool = gather_pool(
            scan_for_pairs(connection, marked), lexicon.pairs(), workspace.spec.release.seed
        )
        by_row = load_outcomes(connection)
        rows = enumerate(pool.photos["row"].tolist())
        return Snapshot(
            spec=workspace.spec,
            lexicon=lexicon,
            stored=count_photos(connection),
            pool=pool,
            outcomes={photo: by_row[row] for photo, row in rows if row in by_row},
            review=replay(load_events(connection), workspace.spec.review.reviewers_per_pair),
            approval=last_approval(connection),
            taken_down=load_taken_down(connection),
        )


def approval_digest(lexicon: Lexicon, filters: Filters, review: Review) -> str:
    # Defaults are left out so that a later version's new filter does not void stored approvals.
    content: list[object] = [lexicon.pairs(), filters.model_dump(exclude_defaults=True)]
    content += review.held_back  # so reviewers_per_pair counts only where it changes a verdict
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def why_unapproved(
    approval: Approval | None, review: Review, lexicon: Lexicon, filters: Filters
) -> str | None:
    """Rule 6. None where the last approval still holds."""
    if approval is None:
        return "nobody has approved the review"
    if approval.last_event != review.last_event:
        return f"the verdicts have changed since {approval.reviewer} approved"
    if approval.digest != approval_digest(lexicon, filters, review):
        settings = "the lexicon, the filters or review.reviewers_per_pair"
        return f"{settings} have changed since {approval.reviewer} approved"
    return None
